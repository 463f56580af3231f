"""A scratch DuckDB with the summaries of two runs, and the models that set them side by side."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ranklake.conf.benchmarks import Benchmarks
from ranklake.sql.graph import Graph
from ranklake.sql.loader import load_macros, load_queries, stored_tables
from ranklake.tasks.analysis.compare.work import class_of, matches
from ranklake.tasks.errors import RanklakeError
from ranklake.tasks.lake.building import build
from ranklake.tasks.lake.engine import Connection, create_table, load_rows, parquet_schema, parquet_source
from ranklake.tasks.lake.loose_files import open_scratch
from ranklake.tasks.lake.manifest import Files
from ranklake.tasks.storage.folders import Storage

_NEEDED = ("_step_means", "_costs", "_traits", "findings", "runs")
PAIRED_TABLES = (*_NEEDED, "jobs", "mfu")
_KERNEL_NAMES = "SELECT DISTINCT unnest([name, operator]) FROM _costs WHERE family = 'compute'"
_SCALED = {
    "_step_means": ("step_ns", "compute_ns", "exposed_comm_ns", "memory_ns", "exposed_wait_ns", "matched_ns"),
    "_costs": ("count", "time_ns", "wait_ns", "exposed_ns", "exposed_transfer_ns"),
}


@contextmanager
def open_pair(lake: Storage, run: Files, baseline: Files | None) -> Iterator[Connection]:
    """Each table has both runs' rows, told apart by is_run, and by run, which is "run" or "baseline"."""
    with open_scratch() as (connection, scratch):
        for table in PAIRED_TABLES:
            types = stored_tables()[table].types
            create_table(connection, table, types | {"is_run": "BOOLEAN", "run": "VARCHAR"})
            for side, files in (("run", run), ("baseline", baseline)):
                if files is not None and (paths := _fetched(lake, files, table, scratch)):
                    rows = parquet_source(paths, parquet_schema(types))  # an older run lacks some columns
                    connection.execute(f"INSERT INTO {table} SELECT *, {side == 'run'}, '{side}' FROM {rows}")
        # A side with no rows at all is a run without step times.
        connection.execute(
            "INSERT INTO runs (run) SELECT unnest(['run', 'baseline']) EXCEPT SELECT run FROM runs"
        )
        connection.execute(load_macros())
        yield connection


def build_pair(connection: Connection, settings: Benchmarks, scale: float = 1) -> None:
    """Multiplies the run's times and counts by `scale`."""
    for table, columns in _SCALED.items() if scale != 1 else ():
        scaled = ", ".join(f"{name} = {name} * $1" for name in columns)
        connection.execute(f"UPDATE {table} SET {scaled} WHERE is_run", [scale])
    texts = [text for (text,) in connection.sql(_KERNEL_NAMES).fetchall() if text is not None]
    classes = [(text, class_of(text, settings)) for text in texts]
    load_rows(connection, "raw_operator_classes", {"text": "VARCHAR", "class": "VARCHAR"}, classes)
    hosts = connection.sql("SELECT DISTINCT name FROM _costs WHERE family = 'host'").fetchall()
    waiting = [row for row in hosts if matches(row[0], tuple(settings.waiting_calls))]
    load_rows(connection, "raw_waiting_calls", {"name": "VARCHAR"}, waiting)
    models = {model.name: model for model in load_queries("compare")}
    given = {*PAIRED_TABLES, "raw_operator_classes", "raw_waiting_calls"}
    for node in Graph(models.values()).plan(models, given):
        build(connection, models[node.makes[0]], settings.model_dump())


def _fetched(lake: Storage, files: Files, table: str, scratch: Path) -> list[str]:
    if not files.get(table) and table in _NEEDED:
        raise RanklakeError(f"{lake.uri()}: one of the runs has no table {table}. Analyse it again")
    paths = [lake.fetch(path, scratch) for path in files.get(table, [])]
    if missing := [path for path in paths if not path.is_file()]:
        raise RanklakeError(f"{missing[0]}: the file is missing from the lake. Analyse its run again")
    return list(map(str, paths))
