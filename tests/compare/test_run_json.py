"""What run.json and the flags say of a run, and which run they say it of."""

import json
import shutil

import pytest

from ranklake.conf.config_file import SettingsError
from ranklake.conf.run_facts import parse_run_json
from ranklake.tasks.errors import UsageError
from ranklake.tasks.ingest.recordings.split import split_source
from ranklake.tasks.lake.manifest import (
    FORMAT_VERSION,
    BatchRecord,
    Manifest,
    Origin,
    create_lake,
    newest_manifest,
    publish,
)
from ranklake.tasks.request import make_request, settings_from
from ranklake.tasks.storage.folders import Storage
from tests.compare.small_jobs import HOSTILE, write_job
from tests.lakes import unreported
from tests.models import Models
from tests.recordings.sources import DAY, split, write

RANK = "rank{}.pt.trace.json"


def state(folder, **facts):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.json").write_text(json.dumps(facts))


def facts_of(source, **options):
    return {
        request.run: (request.job, request.facts.tokens_per_step) for request, _ in split(source, **options)
    }


def committed(source, **options):
    """Commits only what decides the facts of a later analysis. Gives those of this one."""
    lake = Storage.at(source.parent / "lake")
    request = make_request(source, settings_from(None, lake=lake.root), **options)
    runs = split_source(request, lambda each: repr(each.facts)).runs
    create_lake(lake)
    for each, part in runs:
        before = newest_manifest(lake, each.run)
        files = [
            file for found in part.survey.captures.values() for one in found for file in one.files.values()
        ]
        batch = BatchRecord("", [0, 1], {file.path: file.fingerprint for file in files}, {})
        origin = Origin(
            part.listing, repr(each.facts), flags=each.flags.stated, run_json=each.run_json.stated
        )
        number = before.number + 1 if before else 1
        publish(lake, Manifest(FORMAT_VERSION, each.run, number, each.source, {}, [batch], origin=origin))
    return {each.run: each.facts.stated for each, _ in runs}


@pytest.fixture
def job(tmp_path):
    write(tmp_path / "job", RANK)
    return tmp_path / "job"


@pytest.mark.parametrize(
    "data",
    [
        b'\xef\xbb\xbf{"job": "gpt",\r\n"tokens_per_step": 4096}',
        '{"job": " gpt ", "tokens_per_step": "4096", "owner": "", "commit": null}'.encode("utf-16"),
        b'{"Job": "gpt", "tokensPerStep": 4.096e3, "job_id": 7, "tokens_per_sec": 9}',
    ],
)
def test_a_file_means_the_same_however_it_is_saved(data):
    assert parse_run_json(data)[0].stated == {"job": "gpt", "tokens_per_step": 4096}


@pytest.mark.parametrize(
    ("labels", "read"),
    [
        ({"team": "nlp", "tp": 2, "fp8": True}, {"team": "nlp", "tp": "2", "fp8": "true"}),
        (["a", "b=c"], {"a": "", "b": "c"}),
    ],
)
def test_labels_are_names_with_texts(labels, read):
    assert parse_run_json(json.dumps({"labels": labels}).encode())[0].labels == read


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (f'{{"tokens_per_step": {wrong}}}', "tokens_per_step is")
            for wrong in ('"4.096"', '"4M"', "true", 0, 0.5, "NaN")
        ),
        ('{"token_per_step": 1}', "did you mean tokens_per_step"),
        ('{"job": "a", "JOB": "b"}', "given twice"),
        ('{"model": {"layers": 2}}', "expected text"),
        ("[]", "expected an object"),
        ('{"job": "a",}', "not valid JSON"),
    ],
)
def test_a_wrong_file_is_refused(text, cause):
    with pytest.raises(SettingsError, match=cause):
        parse_run_json(text.encode())


def test_a_broken_file_is_named_and_is_no_capture(job):
    (job / "run.json").write_text("")
    with pytest.raises(UsageError, match=r"job/run\.json: not valid JSON"):
        split(job)


def test_a_trace_may_be_called_run_json(tmp_path):
    write(tmp_path / "job", "run.json", world=1)
    ((request, part),) = split(tmp_path / "job")
    assert (request.facts.stated, list(part.survey.captures)) == ({}, [0])


def test_flags_win_label_by_label(job):
    state(job, job="gpt", tokens_per_step=8, labels={"a": "1", "b": "1"})
    ((request, part),) = split(job, tokens_per_step="16", labels=["b=2"])
    assert request.facts.stated == {"job": "gpt", "tokens_per_step": 16, "labels": {"a": "1", "b": "2"}}
    assert part.survey.skipped == {}


def test_it_is_found_in_an_archive(job, tmp_path):
    state(job, job="gpt", tokens_per_step=8)
    shutil.make_archive(str(tmp_path / "packed"), "gztar", tmp_path, "job")
    assert facts_of(tmp_path / "packed.tar.gz") == {"packed": ("gpt", 8)}


def test_the_files_of_two_hosts_must_agree(tmp_path):
    for rank in (0, 1):
        write(tmp_path / "job" / f"node{rank}", RANK, ranks=[rank])
        state(tmp_path / "job" / f"node{rank}", tokens_per_step=8)
    assert facts_of(tmp_path / "job") == {"job": ("job", 8)}
    state(tmp_path / "job/node1", tokens_per_step=9)
    with pytest.raises(UsageError, match="differ in tokens_per_step"):
        split(tmp_path / "job")


def test_each_recording_of_a_sweep_takes_the_nearest(tmp_path):
    for day, name in enumerate(["small", "large"]):
        write(tmp_path / "job" / name, RANK, at=day * DAY)
    state(tmp_path / "job", job="gpt", tokens_per_step=8)
    state(tmp_path / "job/large", job="big", tokens_per_step=16)
    assert facts_of(tmp_path / "job") == {"job.small": ("gpt.small", 8), "job.large": ("big", 16)}


def test_roles_share_a_job_but_not_its_tokens(tmp_path):
    for day, name in enumerate(["actor", "critic"]):
        write(tmp_path / "job" / name, RANK, at=day * DAY)
    state(tmp_path / "job", job="ppo", tokens_per_step=8)
    state(tmp_path / "job/actor", tokens_per_step=16)
    assert facts_of(tmp_path / "job") == {"job.actor": ("ppo.actor", 16), "job.critic": ("ppo.critic", None)}


def test_a_folder_that_is_used_again_describes_only_its_newest_job(tmp_path):
    job = tmp_path / "job"
    for day in (0, 1):
        write(job, f"{day}.{RANK}", at=day * DAY)
    state(job, tokens_per_step=8, owner="me")
    assert list(committed(job).values()) == [{"owner": "me"}, {"tokens_per_step": 8, "owner": "me"}]
    write(job, f"2.{RANK}", at=2 * DAY)
    state(job, tokens_per_step=16)
    assert [each.get("tokens_per_step") for each in committed(job).values()] == [None, 8, 16]


def test_facts_outlive_the_files_but_not_other_captures(job):
    state(job, model="gpt", owner="me")
    assert committed(job, tokens_per_step=8) == {"job": {"model": "gpt", "owner": "me", "tokens_per_step": 8}}
    state(job, model="gpt-2")
    kept = {"job": {"model": "gpt-2", "tokens_per_step": 8}}
    assert committed(job) == kept
    (job / "run.json").unlink()
    assert committed(job) == kept
    assert facts_of(job, replace=True) == {"job": ("job", None)}
    write(job, RANK, kernel_us=5)
    assert facts_of(job) == {"job": ("job", None)}
    shutil.rmtree(job)
    assert committed(job) == kept


@pytest.mark.parametrize(
    ("world_size", "steps", "rate"),
    [
        (4, {"step": 3}, 1000),
        (None, {"step": 3}, None),
        (4, {"step": -1}, None),
        (4, {"step": 3, "phase": "decode"}, None),
    ],
)
def test_throughput_needs_a_size_and_a_training_step(world_size, steps, rate):
    models = Models(stated_tokens_per_step=2000).given("_job", world_size=world_size, ranks_found=1)
    models.given("step_time", rank=0, step_ns=500_000_000, is_whole=True, is_intact=True, **steps)
    for table in ("_comms", "_matches"):
        models.given(table, {"rank": "INTEGER", "event_id": "BIGINT", "op": "VARCHAR"})
    assert models.rows("runs", "tokens_per_s_per_device") == [(rate,)]


@pytest.mark.slow
def test_a_changed_file_reaches_the_lake_and_the_gate(cli, tmp_path):
    """1,300 tokens in 650 µs on two devices are a million a second and device."""
    source, lake, config = write_job(tmp_path / "job"), tmp_path / "lake", tmp_path / "config.toml"
    config.write_text("[benchmarks.targets.gpt]\nsource = 'the vendor'\ntokens_per_s_per_device = 1.25e6")
    state(source, tokens_per_step=1)
    unreported(source, lake, config=config)
    state(source, job="gpt", tokens_per_step=1300, model=HOSTILE, commit="abc", labels={"team": "nlp"})
    done = cli(
        "analyze", source, "--lake", lake, "--config", config, "--direct", "--workers", 1, "--fail-over", 3
    )
    assert (done.returncode, "misses the target gpt.tokens_per_s_per_device by 20%" in done.stderr) == (
        4,
        True,
    )
    query = "SELECT job, model, commit, labels ->> 'team', tokens_per_s_per_device FROM runs, jobs"
    (row,) = json.loads(cli("query", query, "--lake", lake, "--format", "json").stdout)
    assert list(row.values()) == ["gpt", HOSTILE, "abc", "nlp", 1e6]
    page = (lake / "_reports/run=job/report.html").read_text()
    assert "1,000,000 tokens/s per device" in page and "the vendor" in page and "<b>../x" not in page
    assert cli("compare", "job", "--lake", lake, "--config", config, "--fail-over", 25).returncode == 0
