"""A model that is run in pieces gives the rows that it gives whole."""

from dataclasses import replace

import duckdb
import pytest

from ranklake.sql.model import parse_model
from ranklake.tasks.lake import building
from ranklake.tasks.lake.pieces import Piece, pieces_of
from ranklake.tasks.simulator import Fault, Job, simulate
from tests.benchmarks.same_tables import differences
from tests.lakes import unreported
from tests.models import MODELS, Models, new_database

SPLIT = {name for name, model in MODELS.items() if model.split}
TOTALS = parse_model(
    "totals",
    "-- reads: calls, groups\n-- split: calls.id, groups.id\n"
    "SELECT id, (SELECT count(*) FROM calls WHERE calls.id IS NOT DISTINCT FROM groups.id) FROM groups",
)


@pytest.mark.parametrize(
    ("kind", "values"), [("BIGINT", [-1, 0, 7, 2**62]), ("VARCHAR", ["", "$rank", "'; --", "é"])]
)
def test_each_value_is_in_one_piece_and_so_is_null(kind, values):
    models = Models().given("calls", {"id": kind}, id=[*values, None] * 3)
    models.given("groups", {"id": kind}, id=[*values, None])
    pieces = [
        models.connection.execute(model.query, {name: bounds[name] for name in model.parameters}).fetchall()
        for model, bounds in pieces_of(models.connection, TOTALS, 3)
    ]
    assert [set(rows) for rows in pieces] == [
        {(values[0], 3), (None, 3)},
        *({(value, 3)} for value in values[1:]),
    ]


@pytest.mark.parametrize("model", [TOTALS, replace(TOTALS, split=())])
def test_a_small_table_or_one_without_values_is_not_cut(model):
    models = Models().given("calls", {"id": "INTEGER"}, id=[None] * 9)
    assert pieces_of(models.connection, model, 3) == pieces_of(models.connection, model, 9) == [(model, {})]


def test_pieces_shrink_until_they_fit_in_memory():
    database = new_database()
    database.execute("CREATE VIEW calls AS SELECT range // 100_000 AS id, range AS ns FROM range(6_000_000)")
    database.execute("SET memory_limit = '30MB'")
    model = parse_model("medians", "-- split: calls.id\nSELECT id, median(ns) FROM calls GROUP BY id")
    with pytest.raises(duckdb.OutOfMemoryException):
        building.build_in_pieces(database, replace(model, split=()), {}, 6_000_000)
    building.build_in_pieces(database, model, {}, 6_000_000)
    expected = [(each, each * 100_000 + 49_999.5) for each in range(60)]
    assert database.sql("FROM medians ORDER BY id").fetchall() == expected


@pytest.mark.parametrize("name", sorted(SPLIT))
def test_a_model_is_split_by_tables_that_it_reads(name):
    assert {each.partition(".")[0] for each in MODELS[name].split} <= set(MODELS[name].reads)
    assert not MODELS[name].is_view


@pytest.mark.parametrize(
    "job",
    [
        {"format": "ascend-db", "ep": 2},
        pytest.param({"custom_collectives": True}, marks=pytest.mark.slow),
        pytest.param({"schedule": "interleaved", "profiled": (0, 1, 2, 4, 5)}, marks=pytest.mark.slow),
    ],
)
def test_a_job_in_pieces_has_the_same_tables(tmp_path, monkeypatch, job):
    faults = (Fault.parse("slow_device:ranks=5"),)
    simulate(Job(dp=2, pp=2, tp=2, faults=faults, **job), tmp_path / "job")
    unreported(tmp_path / "job", tmp_path / "whole")
    cut = set()

    def in_thirds(connection, model, _):
        if not model.split:
            return [Piece(model, {})]
        ((rows,),) = connection.sql(f"SELECT count(*) FROM {model.split[0].partition('.')[0]}").fetchall()
        if len(pieces := pieces_of(connection, model, rows // 3)) > 1:
            cut.add(model.name)
        return pieces

    monkeypatch.setattr(building, "pieces_of", in_thirds)
    unreported(tmp_path / "job", tmp_path / "pieces")
    assert SPLIT - cut <= ({"collective_summary"} if "custom_collectives" in job else set())  # no groups
    assert list(differences(tmp_path / "whole", tmp_path / "pieces", with_internal=True)) == []
