import errno
import os
import shutil
import subprocess
import sys

import duckdb
import pytest

from ranklake.flows import direct, pipeline
from ranklake.tasks.errors import ConflictError
from ranklake.tasks.ingest.discover.plan import discover
from ranklake.tasks.lake.commits import finish_commits
from ranklake.tasks.lake.engine import open_duckdb
from ranklake.tasks.request import make_request, settings_from
from ranklake.tasks.storage.folders import Storage
from tests.lake.fixtures import write_poison
from tests.lake.jobs import analyse, assert_glob_equals_views, manifest_of, rows, tables_of
from tests.lake.killing import analyse_until_killed

STAGES = ["discover", "validate", "compare"]
MOVE = "ranklake.tasks.storage.folders:Storage.move"
PUBLISH = "ranklake.tasks.lake.manifest:publish"
STEP_AND_KERNEL = "SELECT DISTINCT runs.step_ns, duration_ns FROM runs, kernels WHERE name = 'gemm'"
OLD, NEW = [(1_000_000, 800_000)], [(2_000_000, 1_800_000)]

pytestmark = pytest.mark.usefixtures("no_report")


def assert_clean(lake):
    assert_glob_equals_views(lake)
    assert not list((lake / "_staging").iterdir())


@pytest.mark.slow
def test_a_kill_before_the_manifest_leaves_the_old_run_and_a_rerun_resumes(
    reference, slower, tmp_path, converted, batches_of_two
):
    lake = tmp_path / "lake"
    analyse(slower, lake, run="job")
    converted.clear()
    analyse_until_killed(reference.job, lake, "ranklake.tasks.storage.folders:Storage.upload", calls=3)
    for stage in STAGES:
        analyse_until_killed(reference.job, lake, f"ranklake.flows.pipeline:{stage}")
        assert rows(lake, STEP_AND_KERNEL) == NEW, stage
    analyse(reference.job, lake, run="job")
    assert converted == []
    assert tables_of(lake) == reference.tables
    assert_clean(lake)


@pytest.mark.parametrize(
    ("function", "calls", "seen"),
    [(MOVE, 20, OLD), (PUBLISH, 1, NEW), ("ranklake.tasks.lake.commits:_write_copy", 20, NEW)],
    ids=["moving", "published", "copying"],
)
def test_a_killed_commit_doubles_no_summary_and_any_analysis_finishes_it(
    reference, lake, slower, function, calls, seen
):
    analyse_until_killed(slower, lake, function, calls)
    assert rows(lake, STEP_AND_KERNEL) == seen
    for table, count in {"runs": 1, "step_time": 16, "ranks": 4, "captures": 4}.items():
        assert duckdb.sql(f"SELECT count(*) FROM '{lake}/{table}/*/*.parquet'").fetchall() == [(count,)]
    discover(make_request(reference.job, settings_from(None, lake=lake), "another"), "")
    assert rows(lake, STEP_AND_KERNEL) == NEW
    assert_clean(lake)


def test_files_that_no_commit_can_name_are_cleared(reference, lake):
    (kernels,) = (lake / "kernels/run=job").iterdir()
    shutil.copy(kernels, kernels.with_name("000002-0123456789ab-ranks0-3.parquet"))
    (lake / "runs/run=job/all.parquet").unlink()
    analyse(reference.job, lake)
    assert manifest_of(lake).number == 1
    assert_clean(lake)


def test_finishing_the_commit_of_a_live_writer_does_it_no_harm(lake, slower, monkeypatch):
    move, moved = Storage.move, []

    def interrupted(*arguments):
        moved.append(arguments)
        if len(moved) == 20:
            finish_commits(Storage.at(lake))
        move(*arguments)

    monkeypatch.setattr(Storage, "move", interrupted)
    analyse(slower, lake, run="job")
    assert rows(lake, STEP_AND_KERNEL) == NEW
    assert_clean(lake)


@pytest.mark.parametrize("stage", ["summarise", "commit"])
@pytest.mark.slow
def test_a_prune_does_not_discard_the_analysis_that_it_overtakes(reference, lake, cli, monkeypatch, stage):
    original = getattr(pipeline, stage)

    def overtaken(*arguments):
        monkeypatch.setattr(pipeline, stage, original)
        assert "Pruned 1 run" in cli("prune", "--lake", lake, "--older-than", 0).stderr
        return original(*arguments)

    monkeypatch.setattr(pipeline, stage, overtaken)
    analyse(reference.job, lake, warmup=3)
    assert rows(lake, "SELECT whole_steps, count(*) FROM runs, kernels GROUP BY ALL") == [(1, 32)]
    assert_clean(lake)


@pytest.mark.parametrize("stage", ["summarise", "commit"])
def test_of_two_writers_one_wins_and_the_other_says_so(reference, lake, slower, monkeypatch, stage):
    original = getattr(pipeline, stage)

    def overtaken(*arguments):
        monkeypatch.setattr(pipeline, stage, original)
        analyse(slower, lake, run="job")
        return original(*arguments)

    monkeypatch.setattr(pipeline, stage, overtaken)
    with pytest.raises(ConflictError, match="another writer committed run 'job' first"):
        analyse(reference.job, lake, warmup=2)
    assert rows(lake, STEP_AND_KERNEL) == NEW
    assert_clean(lake)


def test_an_unchanged_rerun_does_not_harm_a_live_writer(reference, lake, slower, monkeypatch):
    commit = pipeline.commit

    def interleaved(*arguments):
        analyse(reference.job, lake)
        commit(*arguments)

    monkeypatch.setattr(pipeline, "commit", interleaved)
    analyse(slower, lake, run="job")
    assert rows(lake, STEP_AND_KERNEL) == NEW


@pytest.mark.slow
def test_a_poisonous_rank_costs_only_itself_and_is_tried_again(reference, tmp_path, monkeypatch, converted):
    lake = tmp_path / "lake"
    with monkeypatch.context() as patch:
        patch.syspath_prepend(write_poison(tmp_path / "poison", "rank2.json"))
        analyse(reference.job, lake, workers=2)
    ((rank, reason),) = rows(lake, "SELECT rank, reason FROM ranks WHERE status = 'quarantined'")
    assert rank == 2
    assert "rank2.json: the process that worked on it died (signal 9" in reason
    assert rows(lake, "SELECT DISTINCT rank FROM kernels ORDER BY rank") == [(0,), (1,), (3,)]
    assert_clean(lake)
    analyse(reference.job, lake)
    assert converted == [[2]]
    assert tables_of(lake) == reference.tables


def test_a_worker_that_is_killed_once_costs_nothing(reference, tmp_path, monkeypatch, batches_of_two):
    monkeypatch.syspath_prepend(write_poison(tmp_path / "poison", "rank1.json", once=True))
    analyse(reference.job, tmp_path / "lake", workers=2)
    assert [batch.ranks for batch in manifest_of(tmp_path / "lake").batches] == [[0], [1], [2, 3]]
    assert tables_of(tmp_path / "lake") == reference.tables


def test_a_rank_whose_values_fail_the_sql_is_quarantined(reference, tmp_path, monkeypatch):
    convert = direct.convert_batch

    def overflowing(conversion):
        if 0 in conversion.batch.ranks and not conversion.is_stopgap:
            duckdb.sql("SELECT 9223372036854775807 + 1").fetchall()
        return convert(conversion)

    monkeypatch.setattr(direct, "convert_batch", overflowing)
    analyse(reference.job, tmp_path / "lake")
    quarantined = "SELECT rank, reason LIKE '%Overflow%' FROM ranks WHERE status = 'quarantined'"
    assert rows(tmp_path / "lake", quarantined) == [(0, True)]


@pytest.mark.parametrize("operation", ["upload", "create"])
def test_a_full_disk_gives_one_line_and_leaves_the_old_run(lake, slower, cli, monkeypatch, operation):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Storage, operation, full)
    result = cli("analyze", slower, "--lake", lake, "--run", "job", "--direct", "--workers", 1)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "a disk is full" in line
    assert rows(lake, STEP_AND_KERNEL) == OLD
    assert_clean(lake)


@pytest.mark.slow
def test_a_really_full_scratch_disk_gives_one_line(lake, slower, tmp_path):
    small = tmp_path / "small"
    small.mkdir()
    mounting = 'mount -t tmpfs -o size=8k none "$0" && head -c 4096 /dev/zero > "$0/a" && exec "$@"'
    on_small_disk = ["unshare", "-Urm", "sh", "-c", mounting, small]
    if (
        not shutil.which("unshare")
        or subprocess.run([*on_small_disk, "true"], capture_output=True).returncode
    ):
        pytest.skip("this user cannot mount a small file system")
    command = [
        sys.executable,
        "-m",
        "ranklake",
        "analyze",
        slower,
        "--lake",
        lake,
        "--run",
        "job",
        "--direct",
    ]
    environment = {**os.environ, "TMPDIR": str(small)}
    result = subprocess.run([*on_small_disk, *command], env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "a disk is full" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert rows(lake, STEP_AND_KERNEL) == OLD


def test_duckdb_is_held_to_the_memory_limit_to_the_last_stage(reference, lake, cli, monkeypatch):
    def greedy(*_):
        open_duckdb().sql("SELECT len(list(range)) FROM range(100_000_000)").fetchall()

    monkeypatch.setattr(pipeline, "render", greedy)
    monkeypatch.setattr(pipeline, "discover", lambda *_: None)
    monkeypatch.setenv("RANKLAKE_CONVERT__MEMORY_LIMIT_MB", "200")
    result = cli("analyze", reference.job, "--lake", lake, "--direct")
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "out of memory" in line
    assert "convert.memory_limit_mb" in line
