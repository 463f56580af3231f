"""Makes a step of the graph from functions of one rank's rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ranklake.sql.graph import Step
from ranklake.tasks.ingest.convert.passes.arrays import (
    NEVER,
    Array,
    Groups,
    Rows,
    Texts,
    group_order,
    order_by,
)
from ranklake.tasks.ingest.convert.passes.frames import as_frame, as_rows, fetch, open_outputs
from ranklake.tasks.lake.engine import Connection
from ranklake.tasks.lake.pieces import count_rows
from ranklake.tasks.lake.workspace import Workspace

Columns = Mapping[str, Any]
Tables = Iterator[tuple[str, Columns]]

ROWS_AT_ONCE = 500_000
NAMES = "SELECT name FROM _name_lookup ORDER BY name_id"
TIMELINE = """
SELECT rank, start_ns, event_id, end_ns, capture, step, stream, signature, name_id, thread,
    launch_id, launch_ns, submitted_ns, is_compute, is_comm, is_expert, is_graph,
    capture IN (SELECT capture FROM raw_captures WHERE is_cpu_only) AS is_on_cpu
FROM _timeline
"""


class RankPass(NamedTuple):
    function: Callable[..., Tables]
    makes: Sequence[str]
    queries: dict[str, str]


def rank_pass(*, makes: Sequence[str], **queries: str) -> Callable[[Callable[..., Tables]], RankPass]:
    """The function is called for each rank that its first query has rows for, and yields that rank's tables.

    A query that begins with the rank gives it the rank's rows, sorted by the next two columns. Any other is
    looked up by position, and gives all its rows. Without any rank it is called on no rows, for the types.
    """
    return lambda function: RankPass(function, makes, queries)


def together(*passes: RankPass, by: str = "rank", sized_by: str = "_timeline") -> Step:
    """A query that several of the passes share is run once."""
    queries = sorted({query for each in passes for query in each.queries.values()})
    own = [query for query in queries if re.match(rf"\s*SELECT\s+{by},", query)]
    makes = tuple(table for each in passes for table in each.makes)

    def run(workspace: Workspace) -> None:
        connection = workspace.connection
        shared = {query: as_rows(fetch(connection, query)) for query in queries if query not in own}
        with open_outputs(workspace, makes) as outputs:
            for condition in _rank_ranges(connection, sized_by, by):
                inputs = {query: Sorted(fetch(connection, f"FROM ({query}) {condition}")) for query in own}
                for each in passes:
                    for table, parts in _by_table(each, inputs, shared).items():
                        outputs.add(table, stacked(by, parts))
                del inputs

    return Step(tables_in(queries), makes, run)


def _by_table(
    step: RankPass, inputs: Mapping[str, "Sorted"], shared: Mapping[str, Rows]
) -> dict[str, list[tuple[int, Columns]]]:
    made = defaultdict(list)
    for key in inputs[next(iter(step.queries.values()))].keys or [NEVER]:
        rows = {
            name: inputs[each][key] if each in inputs else shared[each] for name, each in step.queries.items()
        }
        for table, columns in step.function(**rows):
            made[table].append((key, columns))
    return made


def tables_in(queries: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({name for query in queries for name in re.findall(r"(?:FROM|JOIN) (\w+)", query)}))


class Sorted:
    """Rows by their first column, in the order of the next ones, in whichever order DuckDB gave them."""

    def __init__(self, frame: pl.DataFrame, keys: int = 3) -> None:
        self._rows = rows = as_rows(frame).add(row=np.arange(len(frame), dtype=np.intp))
        key, *self._sort_keys = (getattr(rows, name) for name in frame.columns[:keys])
        self._order = None if _is_sorted(key, *self._sort_keys) else group_order(key)
        groups = Groups.of(key := key if self._order is None else key[self._order])
        self.keys: list[int] = key[groups.firsts].tolist()
        edges = pairwise([*groups.firsts.tolist(), len(key)])
        self._slices = {key: slice(*edge) for key, edge in zip(self.keys, edges, strict=True)}

    def __getitem__(self, key: int) -> Rows:
        own = self._slices.get(key, slice(0))
        if self._order is None:
            return self._rows[own]
        places = self._order[own]
        return self._rows[places[order_by(*(each[places] for each in self._sort_keys))]]


def _is_sorted(*keys: Array) -> bool:
    is_in_order: Any = True
    for key in reversed(keys):
        is_in_order = (key[1:] > key[:-1]) | ((key[1:] == key[:-1]) & is_in_order)
    return bool(is_in_order.all())


def _rank_ranges(connection: Connection, table: str, by: str) -> list[str]:
    """Conditions that share out the ranks, so that few rows are in memory at once."""
    if count_rows(connection, table) <= ROWS_AT_ONCE:
        return [""]
    firsts, held = [-NEVER], 0
    for key, rows in connection.execute(
        f"SELECT {by}, count(*) FROM {table} GROUP BY 1 ORDER BY 1"
    ).fetchall():
        if held and held + rows > ROWS_AT_ONCE:
            firsts, held = [*firsts, key], 0
        held += rows
    return [f"WHERE {by} >= {first:d} AND {by} < {last:d}" for first, last in pairwise([*firsts, NEVER])]


def stacked(by: str, parts: Sequence[tuple[int, Columns]]) -> pl.DataFrame:
    sizes = [len(next(iter(columns.values()))) for _, columns in parts]
    stacked: dict[str, Any] = {by: np.repeat([key for key, _ in parts], sizes).astype(np.int32)}
    for name, first in parts[0][1].items():
        values = [columns[name] for _, columns in parts]
        if isinstance(first, Texts):
            stacked[name] = Texts(first.texts, np.concatenate([each.places for each in values]))
        elif isinstance(first, pl.Series):
            stacked[name] = pl.concat(values, rechunk=True)
        else:
            stacked[name] = np.concatenate(values) if len(parts) > 1 else first
    return as_frame(stacked)
