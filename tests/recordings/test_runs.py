"""What becomes of a source's recordings in the lake, as it grows and expires."""

import json
import shutil

import pytest

import ranklake
from ranklake.flows import pipeline
from ranklake.flows.direct import DirectRunner
from ranklake.flows.pipeline import run_pipeline
from ranklake.tasks.ingest.discover import parts
from ranklake.tasks.ingest.recordings import finding
from ranklake.tasks.lake.baselines import pin
from ranklake.tasks.storage.folders import Storage
from tests.lake.jobs import analyse, manifest_of, rows
from tests.lakes import without_report
from tests.recordings.sources import DAY, SECOND, runs, split, write
from tests.service.receivers import service

KERNELS = "SELECT run, list(DISTINCT rank ORDER BY rank), max(duration_ns) // 1000 FROM kernels GROUP BY 1"
KERNELS += " ORDER BY 1"


@pytest.fixture
def ingest(tmp_path, monkeypatch):
    """An analysis with no stage between conversion and the commit."""
    for stage in (
        "validate",
        "summarise",
        "measure_hardware",
        "diagnose",
        "score_health",
        "compare",
        "check_results",
    ):
        monkeypatch.setattr(pipeline, stage, lambda *_: {})
    for stage in ("render", "require_usable_data"):
        monkeypatch.setattr(pipeline, stage, lambda *_: "")
    return lambda: analyse(tmp_path / "job", tmp_path / "lake")


def test_a_run_keeps_its_id_and_rows_as_the_source_grows_and_expires(tmp_path, ingest, monkeypatch):
    job, lake = tmp_path / "job", tmp_path / "lake"
    write(job, "rank{}.json", 4)
    assert [each.run for each in ingest().recordings] == ["job"]
    write(job, "rank{}.json", 2, at=DAY, kernel_us=60)  # over two of the four
    assert {each.run: each.job for each in ingest().recordings} == {
        "job": "job",
        "job.2ranks": "job.2ranks",
    }
    assert rows(lake, KERNELS) == [("job", [0, 1, 2, 3], 80), ("job.2ranks", [0, 1], 60)]

    with monkeypatch.context() as unchanged:
        unchanged.setattr(parts, "survey_source", None)
        ingest()
    for rank in (2, 3):
        (job / f"rank{rank}.json").unlink()
    assert ingest().run == "job.2ranks"
    assert rows(lake, KERNELS) == [("job", [0, 1, 2, 3], 80), ("job.2ranks", [0, 1], 60)]
    assert (manifest_of(lake).number, manifest_of(lake, "job.2ranks").number) == (2, 1)

    (job / "moved").mkdir()
    for path in job.glob("*.json"):
        path.rename(job / "moved" / path.name)
    write(job, "rank{}.json.1", 4, at=2 * DAY)
    assert {each.run: each.job for each, _ in split(job)} == {
        "job.2ranks": "job.2ranks",
        "job.20231116T221320": "job",
    }
    shutil.rmtree(job)
    assert list(runs(job)) == ["job.2ranks", "job"]


def test_two_jobs_that_an_earlier_release_mixed_are_parted(tmp_path, ingest, monkeypatch):
    write(tmp_path / "job", "1000{}.json", 5)
    write(tmp_path / "job", "2000{}.json", 2, at=DAY, kernel_us=60)
    with monkeypatch.context() as earlier:
        earlier.setattr(finding, "group_captures", lambda _: [])
        earlier.setattr("ranklake.flows.pipeline.analysis_key", lambda _: "of an earlier release")
        ingest()
    ingest()
    expected = [("job", [0, 1, 2, 3, 4], 80), ("job.2ranks", [0, 1], 60)]
    assert rows(tmp_path / "lake", KERNELS) == expected
    assert rows(tmp_path / "lake", "SELECT min(duration_ns) FROM kernels WHERE run = 'job'") == [(80_000,)]


@pytest.mark.slow
def test_an_rl_job_from_the_command_line_and_at_night(tmp_path, cli, monkeypatch):
    job, lake, out = tmp_path / "runs/grpo-20260412", tmp_path / "lake", tmp_path / "out"
    small = ["--layers", 1, "--microbatches", 1, "--steps", 2, "--fault", "slow_device:ranks=3,factor=1.5"]
    assert cli("simulate", job, "--rl", "rollout_generate", *small).returncode == 0
    shutil.rmtree(job / "actor_update")
    for path in (job / "ref_compute_log_prob/traces").iterdir():
        path.rename(path.with_name(f"rank{path.name.split('.')[0][-1]}.pt.trace.json")).write_text("")
    done = cli("analyze", job, "--lake", lake, "--direct", "--workers", 1, "--out", out, "--fail-on", "fault")
    assert done.returncode == 4
    assert rows(lake, "SELECT job, rank FROM slow_ranks JOIN jobs USING (run) WHERE is_slow") == [
        ("grpo.rollout_generate", 3)
    ]
    assert "2 recordings" in done.stderr and "0 of 4 ranks are usable" in done.stderr
    report = json.loads((out / "report.json").read_text())
    rollout, _ = report["source"]["recordings"]
    assert (report["verdict"]["tone"], rollout["role"]) == ("bad", "rollout_generate")
    truth = json.loads((job / "rollout_generate/truth.json").read_text())
    for measured_ns in (rollout["duration_ns"], report["source"]["tails"][0]["longest_ns"]):
        assert measured_ns == pytest.approx(truth["step_ns"] * truth["job"]["steps"], rel=0.03)
    assert 'href="grpo-20260412.rollout_generate/report.html"' in (out / "report.html").read_text()

    monkeypatch.setenv("RANKLAKE_SERVICE__QUIET_MINUTES", "0")
    with without_report():
        work, events = service(lake, lambda request: run_pipeline(request, DirectRunner()))
        for _ in range(2):
            assert work.scan(str(job.parent))[job.name].startswith("no usable data")
    assert sorted((name, payload["job"]) for name, payload in events) == [
        ("ranklake.run.faulty", "grpo.rollout_generate"),
        ("ranklake.run.unusable", "grpo.ref_compute_log_prob"),
    ]

    later = job.with_name("grpo-20260413")
    for role in ("rollout_generate", "critic_update"):
        write(later, role + "/rank{}.json", at=SECOND)
    pin(Storage.at(lake), "pinned.rollout_generate", "grpo-20260412.rollout_generate")
    lake.rename(later.parent / "lake")
    for baseline in ("grpo-20260412", "grpo-20260412.rollout_generate", "pinned"):
        found = {each.run.partition(".")[2]: each.baseline for each, _ in split(later, baseline=baseline)}
        assert found == {"rollout_generate": "grpo-20260412.rollout_generate", "critic_update": None}
    with pytest.raises(ranklake.UsageError, match="none of the same role"):
        split(later, baseline="grpo-20260412.ref_compute_log_prob")
