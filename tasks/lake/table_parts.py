"""A table as Parquet files in the lake, for another process to read with the types that it had."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ranklake.tasks.lake.engine import Connection, parquet_source, write_parquet


class TableParts(NamedTuple):
    paths: list[str]
    types: dict[str, str] | None = None
    """None if they are those of the files, as for a stored table."""


def write_table(connection: Connection, table: str, file: Path, order: Sequence[str] = ()) -> dict[str, str]:
    """Gives the columns' types."""
    types = {name: kind for name, kind, *_ in connection.execute(f'DESCRIBE "{table}"').fetchall()}
    # DuckDB would write a sum of integers as a DOUBLE, and lose nanoseconds.
    exact = {name: re.sub(r"\bU?HUGEINT\b", "DECIMAL(38, 0)", kind) for name, kind in types.items()}
    sorting = f" ORDER BY {', '.join(order)}" if order else ""
    write_parquet(connection, f'SELECT {_casts(exact)} FROM "{table}"{sorting}', file)
    return types


def reading_query(files: list[str], types: dict[str, str] | None) -> str:
    return f"SELECT {_casts(types) if types else '*'} FROM {parquet_source(files)}"


def _casts(types: dict[str, str]) -> str:
    return ", ".join(f'CAST("{name}" AS {kind}) AS "{name}"' for name, kind in types.items())
