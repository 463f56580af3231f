"""Opens DuckDB so that it downloads nothing, and hands it rows and text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import msgspec

if TYPE_CHECKING:
    import polars as pl

Connection = duckdb.DuckDBPyConnection

# With larger dictionaries, DuckDB hashes a fifth of every column of times before it gives up.
_PARQUET = (
    "FORMAT parquet, COMPRESSION zstd, PARQUET_VERSION v2, "
    "DICTIONARY_SIZE_LIMIT 4096, WRITE_BLOOM_FILTER false"
)
# For a connection that reads only files that are never rewritten: each query would parse their footers again.
FIXED_FILES = {"parquet_metadata_cache": "true", "validate_external_file_cache": "NO_VALIDATION"}
# Each thread holds buffers that cannot spill. With 32 threads in 750 MB, a million rows run out of memory.
_MB_PER_THREAD = 180
_QUIET = "SET enable_progress_bar = false"
_MEMORY_LIMIT_MB: ContextVar[int | None] = ContextVar("memory_limit_mb", default=None)


@contextmanager
def limited_memory(megabytes: int) -> Iterator[None]:
    """Holds each DuckDB that is opened in the block to a limit."""
    token = _MEMORY_LIMIT_MB.set(megabytes)
    try:
        yield
    finally:
        _MEMORY_LIMIT_MB.reset(token)


def open_duckdb(memory_limit_mb: int | None = None, /, **options: str | int) -> Connection:
    options.setdefault("async_threads", 0)  # they read ahead, which only a remote file repays
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, **options})
    connection.execute(_QUIET)
    if megabytes := memory_limit_mb or _MEMORY_LIMIT_MB.get():
        _limit(connection, megabytes, threads_within(megabytes))
    return connection


def threads_within(megabytes: int) -> int:
    return max(megabytes // _MB_PER_THREAD, 1)


def open_cursor(connection: Connection) -> Connection:
    """For another thread. It does not inherit the connection's own settings."""
    return connection.cursor().execute(_QUIET)


@contextmanager
def other_memory_limit(connection: Connection, megabytes: int, usual_mb: int) -> Iterator[None]:
    """For the block, which has one thread."""
    ((threads,),) = connection.execute("SELECT current_setting('threads')").fetchall()
    _limit(connection, megabytes, 1)
    yield
    connection.execute(f"SET memory_limit = '{usual_mb}MB'; SET threads = {threads}")


def _limit(connection: Connection, megabytes: int, most_threads: int) -> None:
    threads = f"least(current_setting('threads'), {most_threads})"
    connection.execute(f"SET threads = {threads}; SET memory_limit = '{megabytes}MB'")


def text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def inline_parameters(query: str, **values: str | int) -> str:
    """A query that a user can copy and run: each $name becomes its value."""
    literals = {
        name: text_literal(value) if isinstance(value, str) else f"{value:d}"
        for name, value in values.items()
    }
    return re.sub(r"\$([a-z]\w*)", lambda match: literals[match[1]], query)


def file_list(paths: Iterable[str]) -> str:
    """A list for read_parquet, which takes each path as a glob."""
    return "[" + ", ".join(text_literal(re.sub(r"([\[*?])", r"[\1]", path)) for path in paths) + "]"


def parquet_source(paths: Iterable[str], *options: str) -> str:
    return f"read_parquet({', '.join([file_list(paths), 'hive_partitioning = false', *options])})"


def parquet_schema(columns: Mapping[str, str]) -> str:
    """An option of read_parquet: these columns and types, with NULL for one that a file lacks."""
    entries = (
        f"'{name}': {{name: '{name}', type: '{kind}', default_value: NULL}}" for name, kind in columns.items()
    )
    return f"schema = MAP {{{', '.join(entries)}}}"


def write_parquet(connection: Connection, query: str, file: Path) -> int:
    """Gives the number of rows."""
    ((rows,),) = connection.execute(f"COPY ({query}) TO {text_literal(str(file))} ({_PARQUET})").fetchall()
    return int(rows)


def create_table(connection: Connection, table: str, columns: Mapping[str, str]) -> None:
    definitions = ", ".join(f'"{name}" {kind}' for name, kind in columns.items())
    connection.execute(f'CREATE TABLE "{table}" ({definitions})')


class _ArrowStream:
    """Hides that a frame is polars: DuckDB would convert it through pyarrow, which imports pandas."""

    def __init__(self, frame: "pl.DataFrame") -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


@contextmanager
def registered(connection: Connection, name: str, frame: "pl.DataFrame") -> Iterator[None]:
    connection.register(name, _ArrowStream(frame))
    yield
    connection.unregister(name)


def insert_frame(connection: Connection, table: str, frame: "pl.DataFrame") -> None:
    with registered(connection, "_frame", frame):
        connection.execute(f'INSERT INTO "{table}" BY NAME FROM _frame')


def create_from_frame(connection: Connection, table: str, frame: "pl.DataFrame") -> None:
    with registered(connection, "_frame", frame):
        connection.execute(f'CREATE TABLE "{table}" AS FROM _frame')


def load_rows(
    connection: Connection, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]
) -> None:
    """Creates a small table. Its rows travel as one JSON value, as binding each costs far more."""
    records = msgspec.json.encode([dict(zip(columns, row, strict=True)) for row in rows]).decode()
    structure = text_literal(msgspec.json.encode([columns]).decode())
    connection.execute(
        f'CREATE TABLE "{table}" AS SELECT unnest(record) '
        f"FROM (SELECT unnest(from_json_strict($1, {structure})) AS record)",
        [records],
    )


def fetch_records(connection: Connection, query: str, *parameters: object) -> list[dict[str, Any]]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
