"""Cuts a large job's model into pieces, each of which reads one range of the key under `split`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ranklake.sql.model import Model
from ranklake.tasks.lake.engine import Connection

MOST_PIECES = 16
"""Unless memory runs out. Each piece scans some tables whole, so more would cost more than they save."""
_SAMPLES_PER_PIECE = 200

Key = int | str


class Range(NamedTuple):
    """None leaves an end open. The first range holds NULL too."""

    start: Key | None = None
    stop: Key | None = None

    def condition(self, key: str) -> str:
        """It names the `parameters`."""
        if self.start is None:
            return "true" if self.stop is None else f"({key} < $piece_stop OR {key} IS NULL)"
        return f"{key} >= $piece_start" + ("" if self.stop is None else f" AND {key} < $piece_stop")

    @property
    def parameters(self) -> dict[str, Key]:
        return {f"piece_{name}": value for name, value in self._asdict().items() if value is not None}


def ranges_between(cuts: Sequence[Key]) -> list[Range]:
    return [Range(*ends) for ends in pairwise([None, *cuts, None])]


def count_rows(connection: Connection, table: str) -> int:
    ((rows,),) = connection.execute(f"SELECT count(*) FROM {table}").fetchall()
    return int(rows)


def even_ranges(connection: Connection, model: Model, count: int) -> list[Range]:
    """Of the first table's rows, from a sample. Those with one key stay together, so there may be fewer."""
    if count < 2:
        return [Range()]
    table, key = model.split[0], model.split_key
    stride = max(count_rows(connection, table) // (count * _SAMPLES_PER_PIECE), 1)
    sample = connection.execute(
        f"SELECT {key} AS key FROM {table} WHERE key IS NOT NULL "
        f"QUALIFY row_number() OVER () % {stride} = 0 ORDER BY key"
    ).fetchall()
    cuts = {sample[len(sample) * place // count][0] for place in range(1, count) if sample}
    return ranges_between(sorted(cuts - {value for (value,) in sample[:1]}))


def piece_of(model: Model, keys: Range) -> Model:
    """The rows of all pieces together are the model's."""
    if keys == Range():
        return model
    condition = keys.condition(model.split_key)
    return _with_tables(model, {table: f"FROM {table} WHERE {condition}" for table in model.split})


def through_views(model: Model, views: Mapping[str, Model]) -> Model:
    """Takes in the queries of the views that it reads, so that they too read only a piece's rows."""
    for view in reversed(list(views.values())):  # each comes after those that it reads
        if view.name in model.reads:
            reads = tuple(name for name in dict.fromkeys(model.reads + view.reads) if name != view.name)
            model = replace(_with_tables(model, {view.name: view.query}), reads=reads)
    return model


def _with_tables(model: Model, queries: Mapping[str, str]) -> Model:
    tables = ", ".join(f"{name} AS NOT MATERIALIZED (\n{query}\n)" for name, query in queries.items())
    return replace(model, query=f"WITH {tables} FROM (\n{model.query}\n)")
