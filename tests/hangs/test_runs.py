"""From the files to the report, and what the lake then holds."""

import json
import shutil

import pytest

from ranklake.conf.loading import load_settings
from ranklake.tasks.analysis.hangs.outcome import Operation
from ranklake.tasks.ingest.discover.survey import survey_source
from ranklake.tasks.readers.flight_recorder.reader import read_dump
from ranklake.tasks.storage.folders import Storage
from tests.benchmarks.hangs import judged
from tests.hangs.dumped import codes, dump, pickled
from tests.lakes import BROKEN_PROMISES, Run
from tests.traces import Trace, write_ranks

HANG = "SELECT ordinal, priority, ranks, hosts, victims, cost_ns FROM findings WHERE cause = 'hang'"


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("gpu-error", {12: "device_stopped", 14: "device_stopped"}),
        ("lock-gil", {9: "never_issued", 14: "never_issued"}),
    ],
)
def test_real_dumps_name_the_injected_ranks_and_no_other(corpus, name, named):
    source = Storage.at(corpus / "flight-recorder" / name)
    found = judged([read_dump(source, each) for each in survey_source(source, load_settings()).dumps])
    assert codes(found) == named
    assert len(found.having("waiting")) == 14
    if name == "lock-gil":
        assert found.ranks[9].operation == Operation("72", "EXPERT_MODEL_PARALLEL_GROUP", "all_to_all", 45265)


def test_dumps_alone_are_a_run_that_outlives_them(cli, tmp_path):
    source, lake, out = tmp_path / "job", tmp_path / "lake", tmp_path / "out"
    source.mkdir()
    groups = {"0": [0, 1, 2, 3], "1": [0, 1], "2": [1, 2, 3]}
    for rank, last in enumerate([[], ["1 all_gather"], ["2 all_reduce"], ["2 all_reduce"]]):
        (source / f"nccl_trace_rank_{rank}").write_bytes(pickled(dump(groups, rank, "0 barrier done", *last)))
    analyze = ("analyze", source, "--direct", "--workers", 1, "--lake", lake, "--out", out)
    done = cli(*analyze)
    assert done.returncode == 0
    assert "P0 Hang: rank 0 never issued all_gather 1 of the group of ranks 0, 1\n" in done.stderr
    assert json.loads((out / "report.json").read_text())["verdict"]["tone"] == "bad"
    assert "step (&lt;train&gt;.py:10)" in (out / "report.html").read_text()
    explained = cli("explain", "job", "--rank", 3, "--lake", lake).stdout
    assert "rank 3 waits for rank 1 (all_reduce 1), which waits for rank 0 (all_gather 1)" in explained
    assert "would lose the dumps of rank 1" in cli(*analyze, "--exclude", "*_1").stderr
    shutil.rmtree(source)
    assert cli(*analyze).returncode == 0
    run = Run(lake, "job")
    assert run.rows(HANG) == [(1, "P0", [0], [], [1, 2, 3], None)]
    assert run.value("SELECT count(*) FROM flight_entries") == 7
    assert run.rows(BROKEN_PROMISES) == []


def hung_trace(rank):
    """Rank 2 stops before the last all-reduce, in which the others then sit for ten minutes."""
    trace = Trace(rank, 4, [("0", "default_pg", range(4))], host=f"node-{rank}")
    for step in range(4):
        start, waited = 1000 * step + 1000, 600e6 * (step == 3 and rank != 2)
        trace.step(step, start, start + 1000 + waited).kernel(start + 10, start + 800)
        if step < 3 or rank != 2:
            trace.comm(start + 800, start + 990 + waited, group="0")
    return trace


@pytest.mark.slow
def test_a_run_whose_traces_hang_has_no_grade_and_keeps_a_deleted_dump(cli, tmp_path):
    source, lake = write_ranks(tmp_path / "job", map(hung_trace, range(4))), tmp_path / "lake"
    (source / "dump_0").write_bytes(pickled(dump({"0": [0, 1, 2, 3]}, 0, "0 all_reduce")))
    analyze = ("analyze", source, "--direct", "--workers", 1, "--lake", lake, "--out", tmp_path / "out")
    assert cli(*analyze).returncode == 0
    (source / "dump_0").unlink()
    assert cli(*analyze).returncode == 0
    run = Run(lake, "job")
    assert run.rows(HANG) == [(1, "P0", [2], ["node-2"], [0, 1, 3], None)]
    assert run.rows("SELECT rule FROM findings") == [("hang",)]
    assert run.rows("SELECT count(*), max(duration_ns) FROM collectives") == [(15, 600_000_190_000)]
    assert run.rows("SELECT rank, op FROM flight_entries") == [(0, "all_reduce")]
    assert run.rows("SELECT score, grade FROM health") == [(None, None)]
    assert "hung, so it cannot be a baseline" in cli("baseline", "pin", "job", "--lake", lake).stderr
    assert "job hung" in "".join(cli("compare", "job", "job", "--lake", lake).stdout.splitlines())
    assert cli("faults", "job", "--lake", lake, "--format", "hosts").stdout == "node-2\n"
