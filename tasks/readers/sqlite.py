"""Read-only access to a profiler's SQLite file, whose tables and columns come and go between releases."""

import re
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import adbc_driver_manager
import adbc_driver_sqlite
import numpy as np
import polars as pl

from ranklake.tasks.readers.arrays import (
    NULL,
    Array,
    Arrays,
    Coded,
    as_arrays,
    as_frame,
    from_rows,
    stacked,
)
from ranklake.tasks.readers.base import CaptureError, SourceFile
from ranklake.tasks.readers.files import write_plain_copy
from ranklake.tasks.storage.archives.names import is_compressed
from ranklake.tasks.storage.folders import Storage

_BATCH_ROWS = 65536
# ADBC guesses a column's type from its first rows, so each type has a value that stands for NULL.
_CASTS = {
    pl.Int64: f"coalesce(CAST({{0}} AS INTEGER), {NULL})",
    pl.Float64: "CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) ELSE -9e999 END",
    # A large id that went through a float is another id.
    pl.String: "CASE WHEN typeof({0}) IN ('real', 'null') THEN char(0) ELSE CAST({0} AS TEXT) END",
}

Columns = Mapping[str, tuple[str, Any]]
"""By our name: the table's name for the column, and the type that we want."""


def typed(dtype: Any = pl.Int64, /, **columns: str) -> dict[str, tuple[str, Any]]:
    return {name: (source, dtype) for name, source in columns.items()}


def as_columns(rows: Sequence[Sequence[Any]], columns: Columns) -> Arrays:
    return from_rows(rows, {name: dtype for name, (_, dtype) in columns.items()})


class Database:
    def __init__(self, path: str, uri: str, resources: ExitStack) -> None:
        self.path = path
        self._uri, self._resources = uri, resources
        self._arrow: adbc_driver_manager.AdbcConnection | None = None
        self._columns: dict[str, set[str]] = {}
        with self._naming_damage():
            self._plain = resources.enter_context(closing(sqlite3.connect(uri, uri=True)))
        names = {name for (name,) in self._fetch("SELECT name FROM sqlite_master WHERE type = 'table'")}
        self._versioned = _newest_versions(names)
        self.tables = names | self._versioned.keys()

    def rows(self, table: str, *columns: str, where: str = "1") -> list[tuple[Any, ...]]:
        """A small table. An absent table has no rows, and an absent column is NULL."""
        if table not in self.tables:
            return []
        return self._fetch(
            f'SELECT {", ".join(self._or_null(table, columns))} FROM "{self._stored(table)}" WHERE {where}'
        )

    def counts(self, table: str, *columns: str) -> list[tuple[Any, ...]]:
        """Each combination of the columns' values, and how often it occurs."""
        if table not in self.tables:
            return []
        keys = ", ".join(self._or_null(table, columns))
        return self._fetch(f'SELECT {keys}, count(*) FROM "{self._stored(table)}" GROUP BY {keys}')

    def names(self, table: str, column: str = "name") -> dict[int, str]:
        """A table of ids and their texts."""
        rows = self.rows(table, "id", column)
        return {number: str(text) for number, text in rows if type(number) is int and text is not None}

    def batches(self, table: str, columns: Columns, where: str = "1") -> Iterator[Arrays]:
        """A large table's columns. Integers are exact whatever their declared type."""
        if table not in self.tables:
            return
        sources, types = zip(*columns.values(), strict=True)
        selected = map(str.format, map(_CASTS.__getitem__, types), self._or_null(table, sources))
        query = f'SELECT {", ".join(selected)} FROM "{self._stored(table)}" WHERE {where}'
        yield from self._stream(query, columns)

    def arrays(self, table: str, columns: Columns, where: str = "1") -> Arrays:
        return stacked(list(self.batches(table, columns, where)) or [as_columns([], columns)])

    def integer_batches(self, table: str, where: str = "1", /, **columns: str) -> Iterator[pl.DataFrame]:
        return map(as_frame, self.batches(table, typed(**columns), where))

    def integers(self, table: str, where: str = "1", /, **columns: str) -> pl.DataFrame:
        return as_frame(self.arrays(table, typed(**columns), where))

    def billionths(self, table: str, key: str, name: str, value: str, among: Iterable[int]) -> pl.DataFrame:
        """A long table's `key`, `name` and `value`, for some names. Values are multiplied by 10^9."""
        key, name, value = self._or_null(table, [key, name, value])
        query = (
            f"SELECT CAST({key} AS INTEGER) AS key, CAST({name} AS INTEGER) AS name, "
            f'CAST(round({value} * 1e9) AS INTEGER) AS value FROM "{self._stored(table)}" '
            f"WHERE {name} IN ({', '.join(f'{each:d}' for each in among)}) AND {key} + {value} IS NOT NULL"
        )
        columns = typed(key=key, name=name, value=value)
        return as_frame(stacked([as_columns([], columns), *self._stream(query, columns)]))

    def columns(self, table: str) -> set[str]:
        """In lower case."""
        if table not in self._columns:
            self._columns[table] = {
                row[1].lower() for row in self._fetch(f'PRAGMA table_info("{self._stored(table)}")')
            }
        return self._columns[table]

    def _stored(self, table: str) -> str:
        return self._versioned.get(table, table)

    def _or_null(self, table: str, columns: Iterable[str]) -> list[str]:
        present = {*self.columns(table), "rowid"}
        return [f'"{column}"' if column.lower() in present else "NULL" for column in columns]

    def _fetch(self, query: str) -> list[tuple[Any, ...]]:
        with self._naming_damage():
            try:
                return self._plain.execute(query).fetchall()
            except sqlite3.OperationalError:  # perhaps text that is not UTF-8, which is slower to allow
                self._plain.text_factory = _lenient_text
                return self._plain.execute(query).fetchall()

    def _stream(self, query: str, columns: Columns) -> Iterator[Arrays]:
        import pyarrow as pa  # slow to import, and runs of JSON traces never need it

        with self._naming_damage(pa.ArrowInvalid):
            # ADBC's own DB-API layer would import pandas.
            if self._arrow is None:
                database = self._resources.enter_context(adbc_driver_sqlite.connect(self._uri))
                self._arrow = self._resources.enter_context(adbc_driver_manager.AdbcConnection(database))
            with adbc_driver_manager.AdbcStatement(self._arrow) as statement:
                statement.set_options(**{"adbc.sqlite.query.batch_rows": str(_BATCH_ROWS)})
                statement.set_sql_query(query)
                with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as batches:
                    for batch in batches:
                        pairs = zip(columns.items(), batch.columns, strict=True)
                        yield {name: _as_array(column, dtype) for (name, (_, dtype)), column in pairs}

    @contextmanager
    def _naming_damage(self, *others: type[Exception]) -> Iterator[None]:
        # Arrow passes on SQLite's errors as OSError. A message that quotes damaged text may not decode.
        damage: tuple[type[Exception], ...] = (
            sqlite3.Error,
            adbc_driver_manager.Error,
            OSError,
            UnicodeDecodeError,
            *others,
        )
        try:
            yield
        except damage as error:
            raise CaptureError(f"{self.path}: the database is corrupt ({error})") from None


def _as_array(column: Any, dtype: Any) -> Any:
    if dtype is pl.String:
        coded = column.view("binary").dictionary_encode()  # the text may not be UTF-8
        texts = [None if each == b"\0" else _lenient_text(each) for each in coded.dictionary.to_pylist()]
        return Coded(texts, np.from_dlpack(coded.indices).astype(np.int64))
    numbers = np.from_dlpack(column)
    return numbers if dtype is pl.Int64 else np.where(numbers == -np.inf, np.nan, numbers)


def _newest_versions(tables: set[str]) -> dict[str, str]:
    """Some exports have only NAME_V2 where others have NAME."""
    matches = filter(None, (re.fullmatch(r"(\w+)_V([0-9]{1,3})", str(table)) for table in tables))
    return {
        match[1]: match[0]
        for match in sorted(matches, key=lambda each: int(each[2]))
        if match[1] not in tables
    }


def _lenient_text(data: bytes) -> str:
    return data.decode(errors="replace")


class Strings:
    """A table of texts that other tables refer to by id. It may hold secrets that nothing refers to."""

    def __init__(self, database: Database, table: str) -> None:
        self.by_id = database.names(table, "value")

    def texts(self, ids: Array) -> Coded:
        return Coded.by_id(ids, self.by_id.get)

    def resolve(self, frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """Replaces the ids in those columns with their texts."""
        ids = as_arrays(frame.select(columns))
        return frame.with_columns(as_frame({name: self.texts(ids[name]) for name in columns}))


@contextmanager
def open_database(source: Storage, file: SourceFile, scratch: Path) -> Iterator[Database]:
    if file.size == 0:
        raise CaptureError(f"{file.path}: the file is empty")
    with ExitStack() as resources:
        if source.local_path(file.path) and not is_compressed(file.path):
            local = source.fetch(file.path, scratch)
        else:
            local = scratch / uuid.uuid4().hex
            resources.callback(local.unlink, missing_ok=True)
            write_plain_copy(source, file.path, local)
        yield open_local(file.path, local, resources)


def open_local(path: str, local: Path, resources: ExitStack) -> Database:
    """`path` is what messages call it."""
    local.open("rb").close()  # SQLite would not say why it cannot open a file
    # Immutable, so that SQLite leaves no journal or lock file in the source.
    return Database(path, f"{local.absolute().as_uri()}?mode=ro&immutable=1", resources)
