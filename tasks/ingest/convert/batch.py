"""The convert stage: reads a batch's captures, runs the per-rank models and stages their tables."""

from dataclasses import dataclass, replace

from ranklake.conf.settings import Settings
from ranklake.sql.loader import tables_of
from ranklake.tasks.ingest.convert.devices import assign_ranks
from ranklake.tasks.ingest.convert.facts import load_capture_facts
from ranklake.tasks.ingest.convert.graph import batch_graph
from ranklake.tasks.ingest.convert.reading import Reading, read_into
from ranklake.tasks.ingest.convert.repeats import supersede_repeats
from ranklake.tasks.ingest.convert.sink import DatabaseSink
from ranklake.tasks.ingest.convert.steps import mark_by_patterns, mark_iterations
from ranklake.tasks.ingest.discover.batches import Batch
from ranklake.tasks.ingest.prefetch import PrefetchedSource
from ranklake.tasks.lake.attempt import Attempt
from ranklake.tasks.lake.manifest import BatchRecord
from ranklake.tasks.lake.workspace import open_workspace
from ranklake.tasks.readers.base import Group, ReadContext
from ranklake.tasks.storage.folders import Storage

# Event ids run on through a rank's captures, in blocks that leave room for a CPU job's operators.
_EVENT_IDS_PER_CAPTURE = 10**9


@dataclass(frozen=True)
class Conversion:
    attempt: Attempt
    settings: Settings
    source_folder: str
    batch: Batch
    threads: int | None = None
    is_stopgap: bool = False
    """Its result stands in for one that could not be had, and is not to be reused."""

    @property
    def name(self) -> str:
        ranks = self.batch.ranks
        return f"ranks {ranks[0]}-{ranks[-1]}" if ranks else "no ranks"

    def only(self, ranks: list[int]) -> "Conversion":
        captures = {rank: self.batch.captures[rank] for rank in ranks}
        return replace(self, batch=replace(self.batch, captures=captures))

    def giving_up(self, reason: str) -> "Conversion":
        """A conversion that reads nothing, and quarantines the ranks."""
        captures = {
            rank: [replace(capture, problem=f"{capture.path}: {reason}") for capture in of_rank]
            for rank, of_rank in self.batch.captures.items()
        }
        return replace(self, batch=replace(self.batch, captures=captures), is_stopgap=True)


def convert_batch(job: Conversion) -> BatchRecord:
    settings, batch = job.settings, job.batch
    part = f"ranks{min(batch.ranks, default=0)}-{max(batch.ranks, default=0)}"
    if batch.recognised:  # the first conversion's files stay whole, for an attempt that resumes from them
        part += f"-{batch.key[:8]}"
    parameters = settings.thresholds.model_dump()
    with open_workspace(job.attempt, settings, {}, parameters, part, job.threads) as workspace:
        connection = workspace.connection
        sink = DatabaseSink(connection)
        source = PrefetchedSource.over(Storage.at(job.source_folder))
        context = ReadContext(
            source, sink, workspace.scratch, settings.convert.python_frames, settings.readers
        )
        readings = _read_all(batch, source, context, sink)
        mark_by_patterns(connection, settings.readers.step_patterns)
        supersede_repeats(connection, readings)
        if superseded := [each.number for each in readings if each.status == "superseded"]:
            sink.remove(superseded)
        mark_iterations(connection, readings)
        units = assign_ranks(
            connection, readings, settings.convert.devices_per_process, batch.is_only_process
        )
        units = [unit for unit in units if batch.only_ranks is None or unit.rank in batch.only_ranks]
        load_capture_facts(connection, readings, units, settings, batch.recognised)
        workspace.make(batch_graph(connection), tables_of("ranks"))
    if job.is_stopgap or source.failures or any(each.is_retryable for each in readings):
        return BatchRecord("", batch.ranks, batch.inputs, workspace.staged, batch.recognised)
    record = BatchRecord(batch.key, batch.ranks, batch.inputs, workspace.staged, batch.recognised)
    job.attempt.note_batch(record, part)
    return record


def _read_all(
    batch: Batch, source: PrefetchedSource, context: ReadContext, sink: DatabaseSink
) -> list[Reading]:
    readings: list[Reading] = []
    shared_groups: dict[str, Group] = {}
    queue = [(rank, *each) for rank, captures in batch.captures.items() for each in enumerate(captures)]
    with source.prefetching([capture for _, _, capture in queue]) as begin:
        for rank, place, capture in queue:
            begin()
            reading = Reading(len(readings), capture, rank)
            sink.begin(reading.number, place * _EVENT_IDS_PER_CAPTURE)
            read_into(reading, context)
            source.raise_outage()
            reading.next_event_id = sink.next_event_id
            # Every rank lists all members of the world: keep that list once.
            reading.info.groups = [
                group
                if shared_groups.setdefault(group.group_id, group) != group
                else shared_groups[group.group_id]
                for group in reading.info.groups
            ]
            readings.append(reading)
    sink.flush()
    return readings
