"""Analysing a run again never loses what the lake holds of it."""

import gzip
import json
import shutil

import polars as pl
import pytest

from ranklake.flows import direct
from ranklake.tasks.analysis.changes import analysis_key
from ranklake.tasks.errors import NoDataError, UsageError
from ranklake.tasks.ingest.convert.batch import Conversion, convert_batch
from ranklake.tasks.ingest.discover.plan import discover
from ranklake.tasks.ingest.keep.ranks import keep_ranks
from ranklake.tasks.lake.loose_files import ask_files
from ranklake.tasks.request import make_request, settings_from
from tests.hardware.profile_files import DETAILS, details_csv, msprof_op
from tests.lake.jobs import (
    KERNELS_PER_RANK,
    RANKS,
    analyse,
    assert_glob_equals_views,
    manifest_of,
    rows,
    tables_of,
    write_rank,
)
from tests.readers import ascend_files

WHOLE = dict.fromkeys(range(RANKS), KERNELS_PER_RANK)

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def job(reference, lake, tmp_path):
    """A copy of the reference's job, as the source of the lake's run."""
    job = shutil.copytree(reference.job, tmp_path / "job")
    manifest = lake / "_manifests/run=job/000001.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"source": str(job)}))
    return job


def kernels_to_commit(job, lake, ranks=None, run=None, **settings):
    """By rank. The stages after conversion are left out."""
    request = make_request(job, settings_from(None, lake=lake, workers=1, **settings), run, ranks=ranks)
    plan = discover(request, analysis_key(request))
    new = [
        convert_batch(Conversion(plan.attempt, request.settings, plan.source_folder, b)) for b in plan.batches
    ]
    batches = keep_ranks(request, plan.attempt, plan.earlier, plan.reused + new)
    paths = [path for batch in batches for path in batch.files["kernels"]]
    counts = ask_files(plan.attempt.lake, paths, "SELECT rank, count(*) AS kernels FROM stored GROUP BY rank")
    return {row["rank"]: row["kernels"] for row in counts}


def edit_events(path, change):
    trace = json.loads(path.read_text())
    path.write_text(json.dumps(trace | {"traceEvents": change(trace["traceEvents"])}))


def an_hour_later(events):
    return [event | {"ts": event["ts"] + 3.6e9} for event in events]


def link_to_nothing(path):
    path.unlink()
    path.symlink_to(path.with_name("deleted"))


def compress(path):
    path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def test_expired_ranks_keep_their_rows_until_the_user_replaces_the_run(reference, job, lake, cli, converted):
    (job / "rank1.json").unlink()
    link_to_nothing(job / "rank3.json")
    done = cli("analyze", job, "--lake", lake, "--direct", "--workers", 1)
    assert done.returncode == 0
    assert "ranks 1, 3 are gone or unreadable" in done.stderr
    assert tables_of(lake) == reference.tables
    assert_glob_equals_views(lake)

    for path in job.iterdir():
        if path.name != "rank0.json":
            path.unlink()
    analyse(job, lake)
    assert tables_of(lake) == reference.tables
    analyse(job, lake)
    assert manifest_of(lake).number == 3

    analyse(job, lake, replace=True)
    assert rows(lake, "SELECT DISTINCT rank FROM kernels") == [(0,)]
    analyse(job, lake, replace=True)
    assert manifest_of(lake).number == 4
    assert_glob_equals_views(lake)


@pytest.mark.slow
def test_ranks_of_an_older_release_are_kept_with_null_for_what_it_did_not_write(reference, job, lake):
    path = lake / "_manifests/run=job/000001.json"
    manifest = json.loads(path.read_text())
    (batch,) = manifest["batches"]
    (kernels,) = (str(lake / each) for each in batch["files"]["kernels"])
    pl.read_parquet(kernels, hive_partitioning=False).drop("stream").write_parquet(kernels)
    manifest["columns"]["kernels"].remove("stream")
    del manifest["columns"]["op_stats"], manifest["files"]["op_stats"], batch["files"]["op_stats"]
    batch["key"] = manifest["origin"]["key"] = "of an older release"
    path.write_text(json.dumps(manifest))
    (job / "rank1.json").unlink()
    analyse(job, lake)
    assert rows(lake, "SELECT rank, count(*), count(stream) FROM kernels GROUP BY rank ORDER BY rank") == [
        (rank, KERNELS_PER_RANK, 0 if rank == 1 else KERNELS_PER_RANK) for rank in range(RANKS)
    ]
    assert rows(lake, "SELECT DISTINCT rank FROM op_stats ORDER BY rank") == [(0,), (2,), (3,)]
    assert tables_of(lake)["step_time"] == reference.tables["step_time"]
    assert_glob_equals_views(lake)


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3]),
        lambda path: path.write_bytes(b"\0" * 5000),
        compress,
    ],
    ids=["emptied", "cut", "zeroed", "compressed"],
)
def test_a_changed_file_that_gives_no_more_costs_no_row(job, lake, harm):
    harm(job / "rank2.json")
    assert kernels_to_commit(job, lake) == WHOLE


def test_a_rank_that_now_kills_its_worker_keeps_its_rows_and_is_tried_again(
    reference, job, lake, monkeypatch
):
    monkeypatch.setattr(
        direct, "convert_batch", lambda conversion: convert_batch(conversion.giving_up("died"))
    )
    monkeypatch.setenv("RANKLAKE_CONVERT__PYTHON_FRAMES", "true")
    analyse(job, lake)
    assert tables_of(lake)["kernels"] == reference.tables["kernels"]
    assert manifest_of(lake).origin.key == ""


def test_a_quick_look_is_refused_and_names_both_ways_out(reference, job, lake, cli):
    done = cli("analyze", job, "--lake", lake, "--direct", "--workers", 1, "--ranks", 0)
    assert done.returncode == 2
    assert all(words in done.stderr for words in ("ranks 1, 2, 3", "--run", "--replace"))
    assert tables_of(lake) == reference.tables
    assert not list((lake / "_staging").iterdir())


def test_an_excluded_rank_is_refused(job, lake):
    with pytest.raises(UsageError, match="rows of rank 2"):
        kernels_to_commit(job, lake, exclude=["rank2.json"])


def test_a_shorter_recording_is_refused(job, lake):
    edit_events(job / "rank1.json", lambda events: events[:-5])
    with pytest.raises(UsageError, match="rows of rank 1"):
        kernels_to_commit(job, lake)


def test_another_source_with_fewer_ranks_is_refused(job, lake, tmp_path):
    write_rank(tmp_path / "other", 0)
    with pytest.raises(UsageError, match="rows of ranks 1, 2, 3"):
        kernels_to_commit(tmp_path / "other", lake, run="job")


def test_a_later_recording_does_not_displace_one_that_has_expired(job, lake):
    edit_events(job / "rank1.json", an_hour_later)
    (job / "rank1.json").rename(job / "rank1.later.json")
    with pytest.raises(UsageError, match="rows of rank 1"):
        kernels_to_commit(job, lake)


def test_kept_ranks_are_not_mixed_with_another_recording(job, lake):
    edit_events(job / "rank0.json", an_hour_later)
    (job / "rank3.json").unlink()
    with pytest.raises(UsageError, match=r"lose rank 3, .* another recording .* of rank 0"):
        kernels_to_commit(job, lake)


def test_ranks_may_be_numbered_anew(job, lake):
    for rank in range(RANKS):
        (job / f"rank{rank}.json").rename(job / f"gpu{RANKS - 1 - rank}.json")
    assert kernels_to_commit(job, lake, rank_pattern=r"gpu(\d+)") == WHOLE


def test_a_pruned_run_stays_as_it_is_when_some_files_have_expired(job, lake, cli):
    cli("prune", "--lake", lake, "--older-than", 0)
    (job / "rank3.json").unlink()
    with pytest.raises(NoDataError, match=r"rank 3 .* it was pruned. It stays as it is"):
        kernels_to_commit(job, lake)


@pytest.mark.slow
def test_deleted_databases_and_kernel_profiles_keep_their_rows(tmp_path):
    job, lake = tmp_path / "job", tmp_path / "lake"
    outputs = ascend_files.database_form() | {"step_trace_time.csv": ascend_files.STEP_TRACE}
    ascend_files.write_capture(job / "npu", outputs)
    msprof_op(job / "op")
    for name in ("a.csv", "copy.csv"):
        (job / name).write_text(details_csv(DETAILS))
    analyse(job, lake)
    before = tables_of(lake)
    assert (len(before["kernels"]), len(before["kernel_profiles"])) == (3, 2)
    for path in (*job.rglob("*.db"), job / "a.csv", job / "op/PipeUtilization.csv"):
        path.unlink()
    analyse(job, lake)
    assert tables_of(lake) == before
    with pytest.raises(UsageError, match="would lose 1 of the launches"):
        analyse(job, lake, exclude=["op"])
