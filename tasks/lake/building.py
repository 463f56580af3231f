"""Runs a model's query into a table or a view of its name."""

from collections.abc import Mapping
from typing import Any

import duckdb

from ranklake.sql.model import Model
from ranklake.tasks.lake.engine import Connection
from ranklake.tasks.lake.pieces import pieces_of

_FEWEST_ROWS_PER_PIECE = 20_000


def build(connection: Connection, model: Model, parameters: Mapping[str, Any]) -> None:
    kind = "VIEW" if model.is_view else "TABLE"
    _execute(connection, f'CREATE {kind} "{model.name}" AS', model, parameters)


def build_in_pieces(connection: Connection, model: Model, parameters: Mapping[str, Any], rows: int) -> None:
    """With smaller pieces if memory runs out: what a row needs depends on the job and on DuckDB's plan."""
    first, *others = pieces_of(connection, model, rows)
    try:
        build(connection, first.model, {**parameters, **first.bounds})
        for piece, bounds in others:
            _execute(connection, f'INSERT INTO "{model.name}"', piece, {**parameters, **bounds})
    except duckdb.OutOfMemoryException:
        if not model.split or rows // 4 < _FEWEST_ROWS_PER_PIECE:
            raise
        connection.execute(f'DROP TABLE IF EXISTS "{model.name}"')
        build_in_pieces(connection, model, parameters, rows // 4)


def _execute(connection: Connection, statement: str, model: Model, parameters: Mapping[str, Any]) -> None:
    bound = {name: parameters[name] for name in model.parameters}
    try:
        connection.execute(f"{statement} {model.typed_query}", bound)
    except duckdb.Error as error:
        error.add_note(f"in the model {model.name}.sql")
        raise
