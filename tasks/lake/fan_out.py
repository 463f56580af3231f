"""Hands the pieces of a large job's models to workers, and gathers what they wrote into the workspace."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from ranklake.conf.settings import Settings
from ranklake.sql.model import Model
from ranklake.tasks.lake.engine import parquet_source
from ranklake.tasks.lake.piece_task import PieceTask
from ranklake.tasks.lake.pieces import MOST_PIECES, Key, Range, count_rows, even_ranges, ranges_between
from ranklake.tasks.lake.table_parts import TableParts, write_table
from ranklake.tasks.lake.workspace import Workspace

# Fewer do not repay a task.
ROWS_PER_TASK = 500_000

StartPieces = Callable[[list[PieceTask]], list[Callable[[], TableParts]]]
"""Gives a function for each task, which waits for its result."""


class _Extent(NamedTuple):
    """The keys in one file."""

    path: str
    least: Key | None
    greatest: Key | None
    has_null: bool

    def overlaps(self, keys: Range) -> bool:
        if self.has_null and keys.start is None:
            return True
        if self.least is None:
            return False
        is_before = keys.start is not None and self.greatest < keys.start  # type: ignore[operator]
        return not is_before and (keys.stop is None or self.least < keys.stop)  # type: ignore[operator]


@dataclass
class FanOut:
    workspace: Workspace
    settings: Settings
    start: StartPieces
    _working: dict[str, TableParts] = field(default_factory=dict)
    _extents: dict[tuple[str, str], list[_Extent]] = field(default_factory=dict)

    def __call__(self, model: Model) -> Callable[[], None] | None:
        """Gives a function that waits for the table, or None if the model is best built here."""
        rows = count_rows(self.workspace.connection, model.split[0])
        count = min(rows // ROWS_PER_TASK, MOST_PIECES)
        if count < 2 or len(ranges := self._ranges(model, count)) < 2:
            return None
        attempt = self.workspace.attempt
        parameters = {name: self.workspace.parameters[name] for name in model.parameters}
        tasks = [
            PieceTask(
                attempt, self.settings, model, parameters, self._inputs(model, keys), keys, at, len(ranges)
            )
            for at, keys in enumerate(ranges, 1)
        ]
        return partial(self._gather, model, self.start(tasks))

    def _ranges(self, model: Model, count: int) -> list[Range]:
        """Along the bounds of the first table's files where it has enough, so that each is fetched once."""
        extents = self._extents_of(model.split[0], model.split_key)
        bounds = sorted((each.least, each.greatest) for each in extents if each.least is not None)
        if len(bounds) < count or any(one[1] >= other[0] for one, other in pairwise(bounds)):  # type: ignore[operator]
            return even_ranges(self.workspace.connection, model, count)
        stride = max(len(bounds) // count, ceil(len(bounds) / MOST_PIECES))
        return ranges_between([least for least, _ in bounds[stride::stride]])

    def _inputs(self, model: Model, keys: Range) -> dict[str, TableParts]:
        inputs = {table: self._parts_of(table) for table in model.reads}
        for table in model.split:
            needed = [each.path for each in self._extents_of(table, model.split_key) if each.overlaps(keys)]
            # One file is needed for its columns.
            inputs[table] = inputs[table]._replace(paths=needed or inputs[table].paths[:1])
        return inputs

    def _parts_of(self, table: str) -> TableParts:
        workspace = self.workspace
        if paths := workspace.given.get(table) or workspace.staged.get(table):
            return TableParts(paths)
        if table not in self._working:
            types = write_table(workspace.connection, table, file := workspace.file_of(table))
            self._working[table] = TableParts([workspace.attempt.stage(file, table, workspace.part)], types)
        return self._working[table]

    def _extents_of(self, table: str, key: str) -> list[_Extent]:
        """Empty if the table is one file, which every piece needs."""
        if (table, key) not in self._extents:
            paths, found = self._parts_of(table).paths, []
            if len(paths) > 1:
                found = self.workspace.connection.execute(
                    f"SELECT file_index, min({key}), max({key}), bool_or({key} IS NULL) "
                    f"FROM {parquet_source(self.workspace.fetch(paths))} GROUP BY ALL ORDER BY ALL"
                ).fetchall()
            self._extents[table, key] = [_Extent(paths[index], *keys) for index, *keys in found]
        return self._extents[table, key]

    def _gather(self, model: Model, results: list[Callable[[], TableParts]]) -> None:
        workspace, pieces = self.workspace, [result() for result in results]
        parts = TableParts([path for piece in pieces for path in piece.paths], pieces[0].types)
        files = parquet_source(workspace.fetch(parts.paths))
        if not model.columns:
            workspace.attach_parts(model.name, parts)
            self._working[model.name] = parts
        elif count_rows(workspace.connection, files) < ROWS_PER_TASK:
            # A summary stays one file, in its order.
            workspace.run_model(replace(model, query=f"FROM {files}", split=()))
        else:
            workspace.adopt(model, parts)
