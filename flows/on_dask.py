"""Runs batches and pieces on Dask, whose workers may die, or be cut off from it or from the storage."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import loky
from dask.base import annotate
from distributed import KilledWorker, get_worker
from distributed.client import ClosedClientError
from prefect.settings import PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED, temporary_settings
from prefect_dask.task_runners import DaskTaskRunner

from ranklake.conf.service import Service
from ranklake.flows.worker import Work, WorkerDiedError, open_workers
from ranklake.tasks.ingest.convert.batch import convert_batch
from ranklake.tasks.lake.manifest import BatchRecord
from ranklake.tasks.lake.piece_task import PieceTask, build_piece
from ranklake.tasks.lake.table_parts import TableParts
from ranklake.tasks.storage.failures import OutageError, describe

_SCHEDULER = "the Dask scheduler of service.dask_scheduler"
_FETCH_SECONDS = 30
# When so many workers have failed to reach the storage for one task, it is the storage that is at fault.
_MOST_WORKERS_TRIED = 3

Submit = Callable[[list[Work]], list[Any]]
"""Gives Prefect's futures."""


def do_on_dask(work: Work) -> BatchRecord | TableParts:
    work = replace(work, attempt=work.attempt.apart())
    if isinstance(work, PieceTask):
        # A new process would cost as much as the piece. Dask clears a dead worker's folder.
        return build_piece(replace(work, scratch=get_worker().local_directory))
    # In a process of its own, a rank that crashes cannot take the Dask worker and its other tasks along.
    # A daemon may start no process, lest it leave orphans. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    with open_workers(loky.cpu_count(), convert_batch) as convert:  # one for each core, so it has one thread
        return convert(work)


@contextmanager
def _loss_as_outage() -> Iterator[None]:
    """An outage keeps the converted batches for the next analysis."""
    try:
        yield
    except (OSError, CancelledError, ClosedClientError) as error:
        raise OutageError(f"lost {_SCHEDULER}: {describe(error)}") from None


@dataclass(eq=False)
class _Task:
    submit: Callable[[], list[Any]]
    on_dask: Any = None
    only_on: set[str] | None = None
    outages: int = 0
    outcome: Future[Any] = field(default_factory=Future)


class Cluster(DaskTaskRunner):
    def __init__(self, service: Service) -> None:
        super().__init__(address=service.dask_scheduler)
        self._wait_seconds = service.dask_wait_seconds
        self._unfinished: list[_Task] = []
        self._without_storage: dict[str, OutageError] = {}
        try:
            self._dask: Any = self.client
        except (OSError, ValueError) as error:
            raise OutageError(f"cannot reach {_SCHEDULER}: {error}") from None

    def start(self, submit: Submit[Work], works: list[Work]) -> list[Callable[[], Any]]:
        tasks = [_Task(partial(submit, [each])) for each in works]
        with _loss_as_outage():
            only_on = self._sound_workers() if self._without_storage else None
            for task in tasks:
                self._send(task, only_on)
        self._unfinished += tasks
        return [partial(self._result_of, task) for task in tasks]

    def _send(self, task: _Task, only_on: set[str] | None) -> None:
        # The flow has checked the version. A worker that cannot reach Prefect can still work.
        unchecked = temporary_settings({PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED: False})
        with unchecked, annotate(**{"workers": sorted(only_on)} if only_on else {}):
            (future,) = task.submit()
        if task.on_dask:
            task.on_dask.release()
        task.on_dask, task.only_on = future.wrapped_future, only_on

    def _result_of(self, task: _Task) -> Any:
        with _loss_as_outage():
            while not task.outcome.done():
                self._look_after_all()
        return task.outcome.result()

    def _look_after_all(self) -> None:
        """Results are fetched as they come: Dask computes anew all those that a lost worker still held."""
        if ended := [each for each in self._unfinished if each.on_dask.done()]:
            for task in ended:
                self._collect(task)
            self._unfinished = [each for each in self._unfinished if not each.outcome.done()]
            return
        workers = self._sound_workers()
        for task in self._unfinished:
            if task.only_on and task.only_on.isdisjoint(workers):
                self._send(task, workers)
        time.sleep(0.2)

    def _collect(self, task: _Task) -> None:
        if task.on_dask.status in ("error", "cancelled"):  # Dask's own; the task's errors are in its state
            try:
                task.on_dask.result()
            except KilledWorker:
                task.outcome.set_exception(WorkerDiedError("each Dask worker that worked on it died"))
            return
        try:
            state = task.on_dask.result(_FETCH_SECONDS)
        except TimeoutError:  # its worker is gone, and perhaps the last
            return
        result = state.result(raise_on_failure=False, _sync=True)
        if isinstance(result, OutageError):
            self._move(task, result)
            return
        task.on_dask.release()
        (task.outcome.set_result if state.is_completed() else task.outcome.set_exception)(result)

    def _move(self, task: _Task, outage: OutageError) -> None:
        """One machine may have lost its way to a storage that the others still reach."""
        task.outages += 1
        if task.outages == _MOST_WORKERS_TRIED:
            raise outage
        failed = self._dask.who_has([task.on_dask]).get(task.on_dask.key, ())
        self._without_storage.update(dict.fromkeys(failed, outage))
        self._send(task, self._sound_workers())
        for worker in failed:
            print(f"Dask worker {worker} cannot reach the storage. Another takes its task.", file=sys.stderr)

    def _sound_workers(self) -> set[str]:
        workers = self._wait_for_workers()
        if sound := workers - self._without_storage.keys():
            return sound
        raise self._without_storage[min(workers)]

    def _wait_for_workers(self) -> set[str]:
        # The tasks are submitted by now, as an adaptive cluster starts no worker before.
        if workers := self._dask.nthreads():
            return set(workers)
        print(f"Dask has no worker. Waiting up to {self._wait_seconds:g} s for one.", file=sys.stderr)
        deadline = time.monotonic() + self._wait_seconds
        while not (workers := self._dask.nthreads()):
            if time.monotonic() > deadline:
                raise OutageError(
                    f"{_SCHEDULER} has had no worker for {self._wait_seconds:g} s. Start one with "
                    "`dask worker`, or raise service.dask_wait_seconds, and run the command again"
                )
            time.sleep(0.5)
        return set(workers)
