"""SQLite lets any column hold anything."""

import sqlite3
from contextlib import ExitStack, closing

import polars as pl
import pytest

from ranklake.tasks.readers import sqlite
from ranklake.tasks.readers.arrays import as_frame


@pytest.mark.parametrize("declared", ["", "NUMERIC", "TEXT"])
@pytest.mark.parametrize(
    ("dtype", "stored", "expected"),
    [
        (pl.Int64, [7, "8", 2**62 + 1], [7, 8, 2**62 + 1]),
        (pl.Float64, [1.5, 2, "3.25", "1e3", "N/A", "5 ms", "", b"\1"], [1.5, 2, 3.25, 1000, *[None] * 4]),
        (pl.String, ["a", "", 2**62 + 1, b"b\xff", "a"], ["a", "", "4611686018427387905", "b\ufffd", "a"]),
    ],
)
def test_a_column_has_its_type_after_any_number_of_nulls(
    tmp_path, monkeypatch, declared, dtype, stored, expected
):
    monkeypatch.setattr(sqlite, "_BATCH_ROWS", 2)
    with closing(sqlite3.connect(tmp_path / "a.db")) as writer, writer:
        writer.execute(f"CREATE TABLE events (value {declared})")
        writer.executemany("INSERT INTO events VALUES (?)", [[each] for each in [None] * 3 + stored])
    with ExitStack() as resources:
        database = sqlite.open_local("a.db", tmp_path / "a.db", resources)
        read = as_frame(database.arrays("events", sqlite.typed(dtype, value="value", absent="absent")))
    assert read["value"].to_list() == [None] * 3 + expected
    assert read["absent"].null_count() == len(read)
