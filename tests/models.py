"""Runs single models and passes over rows given by hand."""

import tempfile
from itertools import count
from pathlib import Path
from unittest.mock import Mock

from ranklake.conf.loading import load_settings
from ranklake.sql.loader import run_models
from ranklake.tasks.analysis.inputs import parameters_of
from ranklake.tasks.ingest.convert.passes.by_rank import together
from ranklake.tasks.ingest.convert.passes.steps import OF_TIMELINE, PASSES
from ranklake.tasks.lake.building import build
from ranklake.tasks.lake.engine import create_table, fetch_records, load_rows, open_duckdb
from ranklake.tasks.lake.macros import define_macros
from ranklake.tasks.lake.workspace import Workspace

MODELS = {model.name: model for model in run_models()}
PARAMETERS = parameters_of(load_settings()) | {"steps": None, "source": "/job", "job": "job"}
_NUMBERS = count()
_PASS_OF = {table: step for step in (*PASSES, *map(together, OF_TIMELINE)) for table in step.makes}
_SCRATCH = tempfile.TemporaryDirectory()


def new_database():
    define_macros(connection := open_duckdb(threads=1))
    return connection


# Opening one costs more than most models do, so each Models has a schema of this one. A test that
# changes DuckDB's settings passes its own.
_SHARED = new_database()


class Models:
    """A stored table that is not given is empty. A working table that is not given is built."""

    def __init__(self, database=_SHARED, **parameters):
        self.connection, self.schema = database.cursor(), f"models_{next(_NUMBERS)}"
        self.connection.execute(f"CREATE SCHEMA {self.schema}; USE {self.schema}")
        self.parameters = PARAMETERS | parameters
        self._present = set()

    def given(self, table, types=None, **columns):
        """Each column is a list with a value for each row, or one value for all rows. Others are NULL."""
        types = types or {column.name: column.type for column in MODELS[table].columns}
        assert columns.keys() <= types.keys(), f"{table} has no {columns.keys() - types.keys()}"
        length = max(
            (len(values) for values in columns.values() if isinstance(values, list)), default=bool(columns)
        )
        filled = [
            values if isinstance(values := columns.get(name), list) else [values] * length for name in types
        ]
        load_rows(self.connection, table, types, zip(*filled, strict=True))
        self._present.add(table)
        return self

    def present(self, *tables):
        """For tables that Python made."""
        self._present.update(tables)

    def build(self, *names):
        """Builds these models, in this order, from what they read."""
        for name in names:
            node = _PASS_OF.get(name) or MODELS[name]
            for source in node.reads:
                self._provide(source)
            if name in _PASS_OF:
                scratch = Path(tempfile.mkdtemp(dir=_SCRATCH.name))
                node.run(Workspace(Mock(), self.connection, scratch, {}, self.parameters, "given"))
            else:
                build(self.connection, node, self.parameters)
            self._present.update(node.makes)
        return self

    def rows(self, name, columns="*", order="ALL"):
        if name not in self._present:
            self.build(name)
        return self.connection.sql(f'SELECT {columns} FROM "{name}" ORDER BY {order}').fetchall()

    def records(self, name):
        if name not in self._present:
            self.build(name)
        return fetch_records(self.connection, f'FROM "{name}" ORDER BY ALL')

    def _provide(self, name):
        if name in self._present:
            return
        if name in MODELS and MODELS[name].columns:
            create_table(self.connection, name, {column.name: column.type for column in MODELS[name].columns})
            self._present.add(name)
        else:
            self.build(name)
