"""Runs a model's query into a table or a view of its name."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import duckdb

from ranklake.sql.model import Model
from ranklake.tasks.lake.engine import Connection
from ranklake.tasks.lake.pieces import MOST_PIECES, count_rows, even_ranges, piece_of

_FEWEST_ROWS_PER_PIECE = 20_000


def build(connection: Connection, model: Model, parameters: Mapping[str, Any]) -> None:
    kind = "VIEW" if model.is_view else "TABLE"
    _execute(connection, f'CREATE {kind} "{model.name}" AS', model, parameters)


def build_in_pieces(
    connection: Connection, model: Model, parameters: Mapping[str, Any], rows_per_piece: int
) -> None:
    """DuckDB spills joins and sorts, but not medians, lists and texts.

    The pieces shrink if memory runs out: what a row needs depends on the job and on DuckDB's plan.
    """
    rows = count_rows(connection, model.split[0]) if model.split else 0
    count = min(ceil(rows / rows_per_piece), MOST_PIECES)
    while True:
        first, *others = even_ranges(connection, model, count)
        try:
            build(connection, piece_of(model, first), {**parameters, **first.parameters})
            for keys in others:
                statement = f'INSERT INTO "{model.name}"'
                _execute(connection, statement, piece_of(model, keys), {**parameters, **keys.parameters})
        except duckdb.OutOfMemoryException:
            count *= 4
            if rows <= count * _FEWEST_ROWS_PER_PIECE:
                raise
            connection.execute(f'DROP TABLE IF EXISTS "{model.name}"')
        else:
            return


def _execute(connection: Connection, statement: str, model: Model, parameters: Mapping[str, Any]) -> None:
    bound = {name: parameters[name] for name in model.parameters}
    try:
        connection.execute(f"{statement} {model.typed_query}", bound)
    except duckdb.Error as error:
        error.add_note(f"in the model {model.name}.sql")
        raise
