"""One piece of a model, built by a worker that shares nothing with the flow but the lake."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ranklake.conf.settings import Settings
from ranklake.sql.model import Model
from ranklake.tasks.lake.attempt import Attempt
from ranklake.tasks.lake.building import build_in_pieces
from ranklake.tasks.lake.pieces import Range
from ranklake.tasks.lake.table_parts import TableParts, write_table
from ranklake.tasks.lake.workspace import open_workspace


@dataclass(frozen=True)
class PieceTask:
    attempt: Attempt
    settings: Settings
    model: Model
    parameters: Mapping[str, Any]
    inputs: Mapping[str, TableParts]
    keys: Range
    number: int
    """From 1."""
    count: int
    threads: int = 1
    scratch: str | None = None
    """Where to keep temporary files, if not in the usual folder."""

    @property
    def name(self) -> str:
        return f"{self.model.name} {self.number} of {self.count}"


def build_piece(task: PieceTask) -> TableParts:
    model, part = task.model, f"piece{task.number}"
    # A view takes no parameter, and a key may be any text from a trace.
    in_range = re.sub(r"\$(\w+)", r"getvariable('\1')", task.keys.condition(model.split_key))
    with open_workspace(task.attempt, task.settings, {}, {}, part, task.threads, task.scratch) as workspace:
        connection = workspace.connection
        for name, value in task.keys.parameters.items():
            connection.execute(f"SET VARIABLE {name} = $1", [value])
        for table, parts in task.inputs.items():
            workspace.attach_parts(table, parts, in_range if table in model.split else "true")
        build_in_pieces(connection, model, task.parameters, workspace.rows_per_piece)
        types = write_table(connection, model.name, file := workspace.file_of(model.name), model.order)
        return TableParts([task.attempt.stage(file, model.name, part)], types)
