"""Cuts a large job's model into pieces. DuckDB spills joins and sorts, but not medians, lists and texts."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from ranklake.sql.model import Model
from ranklake.tasks.lake.engine import Connection

_SAMPLES_PER_PIECE = 200


class Piece(NamedTuple):
    model: Model
    bounds: dict[str, Any]
    """Parameters of its query."""


def pieces_of(connection: Connection, model: Model, rows_per_piece: int) -> list[Piece]:
    """Their rows together are the model's. Each reads a range of the columns under `split`."""
    columns = dict(each.split(".") for each in model.split)
    if not columns or not (cuts := _cuts(connection, *next(iter(columns.items())), rows_per_piece)):
        return [Piece(model, {})]

    def within(condition: str) -> Model:
        tables = ", ".join(
            f"{table} AS NOT MATERIALIZED (FROM {table} WHERE {condition.format(column)})"
            for table, column in columns.items()
        )
        return replace(model, query=f"WITH {tables} FROM (\n{model.query}\n)")

    between = within("{0} >= $piece_from AND {0} < $piece_until")
    return [
        Piece(within("{0} < $piece_until OR {0} IS NULL"), {"piece_until": cuts[0]}),
        *(Piece(between, {"piece_from": first, "piece_until": last}) for first, last in pairwise(cuts)),
        Piece(within("{0} >= $piece_from"), {"piece_from": cuts[-1]}),
    ]


def _cuts(connection: Connection, table: str, column: str, rows_per_piece: int) -> list[Any]:
    """From a sample. Rows with one value stay together, so a piece may be larger."""
    ((rows,),) = connection.execute(f"SELECT count(*) FROM {table}").fetchall()
    if rows <= rows_per_piece:
        return []
    stride = max(rows_per_piece // _SAMPLES_PER_PIECE, 1)
    sample = connection.execute(
        f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL "
        f"QUALIFY row_number() OVER () % {stride} = 0 ORDER BY {column}"
    ).fetchall()
    return list(dict.fromkeys(value for (value,) in sample[:: rows_per_piece // stride][1:]))
