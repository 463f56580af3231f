"""A scratch DuckDB in which a stage builds the tables that it asks for, and stages those that are stored."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

from ranklake.conf.settings import Settings
from ranklake.sql.graph import Graph, Node, Step, spent_after_each
from ranklake.sql.loader import stored_tables
from ranklake.sql.model import Model
from ranklake.sql.promises import breaking_rows_query, promises_of, screening_query
from ranklake.tasks.lake.attempt import Attempt
from ranklake.tasks.lake.building import build_in_pieces
from ranklake.tasks.lake.engine import (
    FIXED_FILES,
    Connection,
    load_rows,
    open_duckdb,
    parquet_source,
    write_parquet,
)
from ranklake.tasks.lake.macros import define_macros
from ranklake.tasks.lake.manifest import Files
from ranklake.tasks.lake.pieces import through_views
from ranklake.tasks.lake.side_by_side import side_by_side
from ranklake.tasks.lake.table_parts import TableParts, reading_query

# Below these, a query has too few row groups to use several threads, and memory needs no care.
_SMALL_ROWS = 200_000
_SMALL_FILE_BYTES = 2 << 20
# Each piece scans its inputs again, so pieces grow with the memory limit.
_ROWS_PER_MB = 2000


@dataclass
class Workspace:
    attempt: Attempt
    connection: Connection
    scratch: Path
    given: Files
    """The tables of earlier stages."""
    parameters: Mapping[str, Any]
    part: str
    """Sets its files apart from those that other workspaces write for the same tables."""
    rows_per_piece: int = sys.maxsize
    fan_out: Callable[[Model], Callable[[], None] | None] = lambda _: None
    """Starts a model that has a `split` elsewhere, if it can, and gives a function that waits for it."""
    staged: Files = field(default_factory=dict)
    _fetched: dict[str, str] = field(default_factory=dict)
    _attached: set[str] = field(default_factory=set)
    _attached_bytes: int = 0
    _failed_checks: list[tuple[Any, ...]] = field(default_factory=list)

    def make(self, graph: Graph, tables: Iterable[str], *arguments: object) -> None:
        """Python steps are called with this workspace and the arguments."""
        loaded = [name for (name,) in self.connection.sql("SHOW TABLES").fetchall()]
        plan = graph.plan(tables, {*self.given, *loaded})
        self.attach({table for node in plan for table in node.reads})
        (self._run_side_by_side if self._is_small() else self._run_in_turn)(plan, arguments)
        if self._failed_checks:
            self.store("_failed_checks", self._failed_checks)

    def _is_small(self) -> bool:
        query = "SELECT coalesce(sum(estimated_size), 0) FROM duckdb_tables()"
        ((rows,),) = self.connection.execute(query).fetchall()
        return rows < _SMALL_ROWS and self._attached_bytes < _SMALL_FILE_BYTES

    def _run_side_by_side(self, plan: Sequence[Node], arguments: Sequence[object]) -> None:
        started: dict[str, Future[None]] = {}

        def run(model: Model, cursor: Connection) -> None:
            _wait_for(started[table] for table in model.reads if table in started)
            replace(self, connection=cursor).run_model(replace(model, split=()))

        with side_by_side(self.connection) as submit:
            for node in plan:
                if isinstance(node, Step):
                    _wait_for(started.values())
                    node.run(self, *arguments)
                else:
                    started[node.name] = submit(partial(run, node))
            _wait_for(started.values())

    def _run_in_turn(self, plan: Sequence[Node], arguments: Sequence[object]) -> None:
        views: dict[str, Model] = {}
        started: dict[str, Callable[[], None]] = {}
        for node, spent in zip(plan, spent_after_each(plan), strict=True):
            for table in [table for table in node.reads if table in started]:
                started.pop(table)()
            if isinstance(node, Step):
                node.run(self, *arguments)
            elif not node.split:
                self.run_model(node)
                if node.is_view and not node.columns:
                    views[node.name] = node
            elif wait := self.fan_out(model := through_views(node, views)):
                started[node.name] = wait
            else:
                self.run_model(model)
            for table in set(spent) - self._attached:  # memory that is used again costs no page faults
                self.connection.execute(f'DROP TABLE IF EXISTS "{table}"')
        for wait in started.values():
            wait()

    def run_model(self, model: Model) -> None:
        build_in_pieces(self.connection, model, self.parameters, self.rows_per_piece)
        if model.columns:
            file = self.file_of(model.name)
            order = ", ".join(model.order) or "ALL"
            rows = write_parquet(self.connection, f'FROM "{model.name}" ORDER BY {order}', file)
            if rows and model.name in stored_tables():  # a user's own table promises nothing to us
                self._check(model, parquet_source([str(file)]) if model.is_view else f'"{model.name}"')
            self.staged[model.name] = [self.attempt.stage(file, model.name, self.part)]

    def file_of(self, table: str) -> Path:
        return self.scratch / f"{table}.parquet"

    def stage_written(self, model: Model, is_suspect: bool) -> None:
        """For a stored table whose file a step has written. Later models read a copy, as staging moves it."""
        file = self.file_of(model.name)
        source = parquet_source([str(shutil.copyfile(file, file.with_suffix(".written")))])
        self.connection.execute(f'CREATE VIEW "{model.name}" AS FROM {source}')
        self._attached.add(model.name)
        if is_suspect:
            self._check(model, source)
        self.staged[model.name] = [self.attempt.stage(file, model.name, self.part)]

    def adopt(self, model: Model, parts: TableParts) -> None:
        """For a stored table whose files workers have staged."""
        self.attach_parts(model.name, parts)
        self._check(model, f'"{model.name}"')
        self.staged[model.name] = parts.paths

    def store(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        """Stages rows that Python made, as a part of a stored table."""
        model = stored_tables()[table]
        load_rows(self.connection, "raw_rows", model.types, rows)
        self.run_model(replace(model, query="FROM raw_rows"))
        self.connection.execute("DROP TABLE raw_rows")

    def _check(self, model: Model, source: str) -> None:
        """A broken promise is noted, for the check stage to judge. To raise would let one rank sink a run."""
        if promises := list(promises_of(model)):
            (answers,) = self.connection.execute(screening_query(model, promises, source)).fetchall()
            for promise in compress(promises, answers):
                (found,) = self.connection.execute(breaking_rows_query(model, promise, source)).fetchall()
                self._failed_checks.append((model.name, promise.statistic, promise.subject, *found))

    def attach(self, tables: Iterable[str]) -> None:
        """Only what is read is fetched."""
        for table in (self.given.keys() & tables) - self._attached:
            self.attach_parts(table, TableParts(self.given[table]))

    def attach_parts(self, table: str, parts: TableParts, condition: str = "true") -> None:
        files = self.fetch(parts.paths)
        self.connection.execute(
            f'CREATE VIEW "{table}" AS {reading_query(files, parts.types)} WHERE {condition}'
        )
        self._attached.add(table)
        self._attached_bytes += sum(Path(file).stat().st_size for file in files)

    def fetch(self, paths: list[str]) -> list[str]:
        """The files of the lake, on this machine."""
        lake, new = self.attempt.lake, [path for path in paths if path not in self._fetched]
        files = lake.each(lambda path: str(lake.fetch(path, self.scratch)), new)
        self._fetched.update(zip(new, files, strict=True))
        return [self._fetched[path] for path in paths]


def _wait_for(futures: Iterable[Future[None]]) -> None:
    for future in futures:
        future.result()


@contextmanager
def open_workspace(
    attempt: Attempt,
    settings: Settings,
    files: Files,
    parameters: Mapping[str, Any],
    part: str,
    threads: int | None = None,
    temporary_folder: str | None = None,
) -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="ranklake-", dir=temporary_folder) as scratch:
        connection = open_duckdb(
            settings.convert.memory_limit_mb,
            temp_directory=str(Path(scratch) / "spill"),
            # DuckDB would run an ASOF join as a nested loop wherever it guesses that one side is small.
            asof_loop_join_threshold=0,
            **FIXED_FILES,
            **({"threads": threads} if threads else {}),
        )
        with connection:
            define_macros(connection)
            rows_per_piece = settings.convert.memory_limit_mb * _ROWS_PER_MB
            yield Workspace(attempt, connection, Path(scratch), files, parameters, part, rows_per_piece)
