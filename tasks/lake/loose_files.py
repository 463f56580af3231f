"""Reads Parquet files of the lake by their paths, without a manifest."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from ranklake.tasks.lake.engine import Connection, fetch_records, open_duckdb, parquet_source
from ranklake.tasks.storage.folders import Storage


@contextlib.contextmanager
def open_scratch() -> Iterator[tuple[Connection, Path]]:
    with (
        tempfile.TemporaryDirectory(prefix="ranklake-") as scratch,
        open_duckdb(temp_directory=scratch, threads=1) as connection,
    ):
        yield connection, Path(scratch)


def fetched_source(lake: Storage, paths: list[str], scratch: Path) -> str:
    """What a query reads them from."""
    return parquet_source([str(lake.fetch(path, scratch)) for path in paths])


def ask_files(lake: Storage, paths: list[str] | None, query: str) -> list[dict[str, Any]]:
    """They are the view `stored`. No rows if a file is missing or broken."""
    with contextlib.suppress(FileNotFoundError, duckdb.IOException, duckdb.InvalidInputException):
        if paths:
            with open_scratch() as (connection, scratch):
                connection.execute(f"CREATE VIEW stored AS FROM {fetched_source(lake, paths, scratch)}")
                return fetch_records(connection, query)
    return []
