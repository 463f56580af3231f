"""Collects the converted batches, and narrows one that kills its worker down to the rank."""

import duckdb

from ranklake.flows.progress import show_progress
from ranklake.flows.worker import Start, WorkerDiedError
from ranklake.tasks.errors import RanklakeError
from ranklake.tasks.ingest.convert.batch import Conversion
from ranklake.tasks.lake.manifest import BatchRecord
from ranklake.tasks.storage.failures import describe


def convert_all(conversions: list[Conversion], start: Start[Conversion, BatchRecord]) -> list[BatchRecord]:
    records: list[BatchRecord] = []
    failed_alone: set[tuple[int, ...]] = set()
    with show_progress("convert ranks", sum(len(each.batch.ranks) for each in conversions)) as advance:
        while conversions:
            started, conversions = zip(conversions, start(conversions), strict=True), []
            for conversion, result in started:
                try:
                    records.append(result())
                    advance(len(conversion.batch.ranks))
                except (WorkerDiedError, duckdb.DataError) as error:  # one rank's content can cause these
                    conversions += _next_tries(conversion, describe(error), failed_alone)
    return records


def _next_tries(conversion: Conversion, reason: str, failed_alone: set[tuple[int, ...]]) -> list[Conversion]:
    ranks = conversion.batch.ranks
    if conversion.is_stopgap:
        raise RanklakeError(f"a batch fails even with no capture to read: {reason}")
    if len(ranks) > 1:
        return [conversion.only(ranks[: len(ranks) // 2]), conversion.only(ranks[len(ranks) // 2 :])]
    if tuple(ranks) in failed_alone:
        return [conversion.giving_up(reason)]
    failed_alone.add(tuple(ranks))  # a worker can be killed for no fault of the rank's
    return [conversion]
