"""A model that is run in pieces gives the rows that it gives whole."""

from dataclasses import replace

import duckdb
import pytest

from ranklake.sql.model import parse_model
from ranklake.tasks.lake.building import build, build_in_pieces
from ranklake.tasks.lake.pieces import Range, even_ranges, piece_of, through_views
from tests.models import MODELS, Models, new_database

VIEWS = {name: model for name, model in MODELS.items() if model.is_view and not model.columns}
TOTALS = parse_model(
    "totals",
    "-- reads: calls, groups\n-- split by id: calls, groups\n"
    "SELECT id, (SELECT count(*) FROM calls WHERE calls.id IS NOT DISTINCT FROM groups.id) FROM groups",
)


def rows_of_pieces(connection, model, count):
    return [
        set(connection.execute(piece_of(model, keys).query, keys.parameters).fetchall())
        for keys in even_ranges(connection, model, count)
    ]


@pytest.mark.parametrize(
    ("kind", "values"), [("BIGINT", [-1, 0, 7, 2**62]), ("VARCHAR", ["", "$rank", "'; --", "é"])]
)
def test_each_value_is_in_one_piece_and_so_is_null(kind, values):
    models = Models().given("calls", {"id": kind}, id=[*values, None] * 3)
    models.given("groups", {"id": kind}, id=[*values, None])
    assert rows_of_pieces(models.connection, TOTALS, 9) == [
        {(values[0], 3), (None, 3)},
        *({(value, 3)} for value in values[1:]),
    ]


@pytest.mark.parametrize("values", [[None] * 9, [4] * 9, []])
def test_a_table_without_two_keys_is_not_cut(values):
    models = Models().given("calls", {"id": "INTEGER"}, id=values)
    assert even_ranges(models.connection, TOTALS, 3) == [Range()]


def test_a_view_holds_only_the_rows_of_the_piece():
    models = Models().given("calls", {"id": "INTEGER"}, id=[1, 1, 2])
    inner = parse_model("doubled", "-- reads: calls\n-- view\nSELECT 2 * id AS id FROM calls")
    outer = parse_model("raised", "-- reads: doubled\n-- view\nSELECT id + 1 AS id FROM doubled")
    for view in (inner, outer):
        build(models.connection, view, {})
    model = parse_model(
        "counts", "-- reads: raised\n-- split by id: calls\nSELECT id, count(*) FROM raised GROUP BY id"
    )
    model = through_views(model, {"doubled": inner, "raised": outer})
    assert (model.reads, rows_of_pieces(models.connection, model, 3)) == (("calls",), [{(3, 2)}, {(5, 1)}])


def test_pieces_shrink_until_they_fit_in_memory():
    database = new_database()
    database.execute("CREATE VIEW calls AS SELECT range // 100_000 AS id, range AS ns FROM range(6_000_000)")
    database.execute("SET memory_limit = '30MB'")
    model = parse_model(
        "medians", "-- reads: calls\n-- split by id: calls\nSELECT id, median(ns) FROM calls GROUP BY id"
    )
    with pytest.raises(duckdb.OutOfMemoryException):
        build_in_pieces(database, replace(model, split=()), {}, 6_000_000)
    build_in_pieces(database, model, {}, 6_000_000)
    expected = [(each, each * 100_000 + 49_999.5) for each in range(60)]
    assert database.sql("FROM medians ORDER BY id").fetchall() == expected


def test_a_model_is_split_by_tables_that_it_reads():
    for model in [each for each in MODELS.values() if each.split]:
        reads = {table for name in model.reads for table in (VIEWS[name].reads if name in VIEWS else [name])}
        assert (model.name, set(model.split) - reads, model.is_view) == (model.name, set(), False)
