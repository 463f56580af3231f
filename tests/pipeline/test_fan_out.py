"""Pieces that workers build from files in the lake give the tables that one process gives."""

from dataclasses import replace
from functools import partial

import pytest

from ranklake.conf.loading import load_settings
from ranklake.flows import pieces
from ranklake.flows.worker import WorkerDiedError
from ranklake.sql.graph import Graph
from ranklake.sql.model import parse_model
from ranklake.tasks.errors import RanklakeError
from ranklake.tasks.lake.attempt import Attempt
from ranklake.tasks.lake.engine import write_parquet
from ranklake.tasks.lake.fan_out import FanOut
from ranklake.tasks.lake.piece_task import build_piece
from ranklake.tasks.lake.workspace import open_workspace
from ranklake.tasks.request import make_request, settings_from
from ranklake.tasks.simulator import Fault, Job, simulate
from tests.benchmarks.same_tables import differences
from tests.fanning import as_if_large, pieces_in_this_process
from tests.lakes import unreported
from tests.models import MODELS

COPY = "-- reads: calls\n-- split by {}: calls\nFROM calls"


@pytest.fixture
def fanned(tmp_path):
    """Runs models over a table `calls` that has a file for each query. Gives the tasks and the workspace."""
    attempt, settings, tasks = Attempt(str(tmp_path / "lake"), "job", 1), load_settings(), []

    def start(more):
        tasks.extend(more)
        return [partial(build_piece, each) for each in more]

    def run(files, *models, count=2):
        for number, query in enumerate(files):
            write_parquet(workspace.connection, query, tmp_path / "file")
            workspace.given.setdefault("calls", []).append(attempt.stage(tmp_path / "file", "calls", number))
        with as_if_large(count):
            workspace.make(Graph(models), [models[-1].name])
        return tasks, workspace

    with open_workspace(attempt, settings, {}, {}, "stage") as workspace:
        workspace.fan_out = FanOut(workspace, settings, start)
        yield run


def rows(workspace, table):
    return workspace.connection.sql(f"FROM {table} ORDER BY ALL").fetchall()


def fetched(task):
    return [int(path.rpartition("-")[2].removesuffix(".parquet")) for path in task.inputs["calls"].paths]


def test_a_piece_fetches_only_the_files_that_hold_its_keys(fanned):
    files = [
        f"SELECT unnest({ranks})::INT AS rank"
        for ranks in ("[0, 1]", "[2]", "[]", "[4]", "[6, NULL]", "[NULL]")
    ]
    tasks, workspace = fanned(files, parse_model("copied", COPY.format("rank")))
    assert list(map(fetched, tasks)) == [[0, 1, 4, 5], [3, 4]]
    assert rows(workspace, "copied") == [(0,), (1,), (2,), (4,), (6,), (None,), (None,)]


def test_keys_that_are_spread_over_the_files_come_together_and_stay_text(fanned):
    names = "['', chr(0) || '$piece_stop', '''; DROP VIEW calls; --', 'é']"
    model = parse_model(
        "counts", "-- reads: calls\n-- split by name: calls\nSELECT name, count(*) FROM calls GROUP BY 1"
    )
    tasks, workspace = fanned([f"SELECT unnest({names}) AS name"] * 3, model, count=4)
    assert len(tasks) == 4
    assert rows(workspace, "counts") == [
        ("", 3),
        ("\0$piece_stop", 3),
        ("'; DROP VIEW calls; --", 3),
        ("é", 3),
    ]


def test_a_sum_of_nanoseconds_passes_between_the_processes_exactly(fanned):
    ns = 2**62 + 1
    here = parse_model("sums", "-- reads: calls\nSELECT rank, [sum(ns)] AS ns FROM calls GROUP BY rank")
    there = parse_model(
        "tripled", "-- reads: sums\n-- split by rank: sums\nSELECT rank, 3 * ns[1] AS ns FROM sums"
    )
    tasks, workspace = fanned([f"SELECT range % 2 AS rank, {ns} AS ns FROM range(4)"], here, there)
    assert (len(tasks), rows(workspace, "tripled")) == (2, [(0, 6 * ns), (1, 6 * ns)])


def test_a_key_that_two_pieces_repeat_breaks_the_tables_promise(fanned):
    columns = ", ".join(f"1 AS {name}" for name in MODELS["ep_balance"].types)
    model = parse_model("ep_balance", COPY.format("rank").replace("FROM", f"SELECT {columns} FROM"))
    model = replace(model, columns=MODELS["ep_balance"].columns, key=("group_id",))
    _, workspace = fanned(["SELECT 0 AS rank", "SELECT 1 AS rank"], model)
    assert len(workspace.staged["ep_balance"]) == 2
    assert [each[:2] for each in rows(workspace, "_failed_checks")] == [("ep_balance", "repeated_keys")]


@pytest.mark.parametrize(
    ("cores", "workers", "limit_mb", "count"),
    [
        (2, 0, 750, 0),
        (7, 0, 750, 0),
        (8, 0, 750, 8),
        (64, 0, 750, 16),
        (64, 1, 200, 0),
        (2, 8, 750, 0),
        (2, 0, 200, 2),
    ],
)
def test_local_workers_help_only_where_they_far_outnumber_the_flows_threads(
    tmp_path, monkeypatch, cores, workers, limit_mb, count
):
    monkeypatch.setattr(pieces.loky, "cpu_count", lambda: cores)
    settings = settings_from(None, lake=tmp_path, workers=workers, convert={"memory_limit_mb": limit_mb})
    assert pieces.count_piece_workers(make_request("job", settings)) == count


@pytest.mark.parametrize("deaths", [1, 2])
def test_a_piece_whose_worker_dies_is_tried_once_more(fanned, deaths):
    def result():
        if (error := next(errors, None)) is not None:
            raise error
        return "built"

    (task, _), _ = fanned(
        ["SELECT 0 AS rank", "SELECT 1 AS rank"], parse_model("copied", COPY.format("rank"))
    )
    errors = iter([WorkerDiedError("signal 9")] * deaths)
    (wait,) = pieces.trying_twice(lambda tasks: [result for _ in tasks])([task])
    if deaths == 1:
        assert wait() == "built"
    else:
        with pytest.raises(RanklakeError, match="the piece copied 1 of 2 failed twice: signal 9"):
            wait()


@pytest.mark.parametrize(
    "job",
    [
        {"format": "ascend-db", "ep": 2},
        pytest.param({"custom_collectives": True}, marks=pytest.mark.slow),
        pytest.param({"schedule": "interleaved", "profiled": (0, 1, 2, 4, 5)}, marks=pytest.mark.slow),
    ],
)
def test_a_job_that_is_fanned_out_has_the_same_tables(tmp_path, job):
    faults = (Fault.parse("slow_device:ranks=5"),)
    simulate(Job(dp=2, pp=2, tp=2, faults=faults, **job), tmp_path / "job")
    unreported(tmp_path / "job", tmp_path / "whole")
    with as_if_large(3), pieces_in_this_process() as tasks:
        unreported(tmp_path / "job", tmp_path / "pieces")
    if "ep" in job:
        assert {task.model.name for task in tasks} == {name for name, model in MODELS.items() if model.split}
    assert list(differences(tmp_path / "whole", tmp_path / "pieces", with_internal=True)) == []
    assert not list(tmp_path.glob("pieces/_staging/*"))
