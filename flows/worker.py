"""Processes that convert batches and build pieces, so that a crash ends neither the run nor other work."""

import os
import re
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import loky
from loky.process_executor import TerminatedWorkerError

from ranklake.flows.process import WORKER_ENVIRONMENT, prepare_worker, same_imports
from ranklake.tasks.errors import RanklakeError
from ranklake.tasks.ingest.convert.batch import Conversion
from ranklake.tasks.lake.piece_task import PieceTask
from ranklake.tasks.storage.folders import Storage

Work = TypeVar("Work", Conversion, PieceTask)
_Result = TypeVar("_Result")
Start = Callable[[list[Work]], list[Callable[[], _Result]]]
"""Gives a function for each work, which waits for its result."""


class WorkerDiedError(Exception):
    """The message says how."""


def count_workers(conversions: list[Conversion]) -> int:
    first = conversions[0]
    return 1 if _is_in_memory(first) else min(first.settings.workers or loky.cpu_count(), len(conversions))


def _is_in_memory(conversion: Conversion) -> bool:
    places = (Storage.at(conversion.source_folder), conversion.attempt.lake)
    return any(place.is_private_to_process for place in places)


@contextmanager
def open_workers(count: int, do: Callable[[Work], _Result]) -> Iterator[Callable[[Work], _Result]]:
    """A function that calls `do` in a process, and that `count` threads may call at once."""
    threads = max(loky.cpu_count() // count, 1)
    of_thread: dict[int, _Worker] = {}
    lock, is_closed = threading.Lock(), False

    def call(work: Work) -> _Result:
        if isinstance(work, Conversion) and _is_in_memory(work):
            return do(work)
        thread = threading.get_ident()
        try:
            with lock:
                if is_closed:
                    raise RanklakeError("the analysis was cancelled")
                worker = of_thread[thread] = of_thread.get(thread) or _Worker(threads)
                future = worker.submit(do, replace(work, threads=threads))
            return future.result()
        except TerminatedWorkerError as error:
            with lock:
                of_thread.pop(thread).stop()
            raise WorkerDiedError(f"the process that worked on it died ({_how_it_ended(error)})") from None

    try:
        yield call
    finally:
        with lock:
            is_closed = True
            for worker in of_thread.values():
                worker.stop()


def process_pool(count: int, scratch: str, **variables: str) -> loky.ProcessPoolExecutor:
    """Its processes end with this one, and then remove `scratch`."""
    environment = {**WORKER_ENVIRONMENT, **os.environ, **same_imports(), **variables, "TMPDIR": scratch}
    return loky.ProcessPoolExecutor(
        count, initializer=prepare_worker, initargs=(os.getpid(), scratch), env=environment
    )


class _Worker:
    """An executor of one process: a larger one fails all its batches on one death, and cannot say whose.

    It is loky's, as the standard one runs a user's script again unless that has a `__main__` guard.
    """

    def __init__(self, threads: int) -> None:
        # Ours to remove, as a killed process cannot.
        self._scratch = tempfile.TemporaryDirectory(prefix="ranklake-", ignore_cleanup_errors=True)
        self._executor = process_pool(1, self._scratch.name, POLARS_MAX_THREADS=str(threads))
        self._future: Future[Any] = Future()

    def submit(self, do: Callable[[Work], _Result], work: Work) -> Future[_Result]:
        self._future = self._executor.submit(do, work)
        return self._future

    def stop(self) -> None:
        is_busy = not self._future.done()
        self._executor.shutdown(wait=is_busy, kill_workers=is_busy)
        self._scratch.cleanup()


def _how_it_ended(error: TerminatedWorkerError) -> str:
    if not (match := re.search(r"\((-?\d+)\)}", str(error))):  # loky gives the status only as text
        return "for an unknown reason"
    status = int(match[1])
    return f"signal {-status}, {signal.strsignal(-status)}" if status < 0 else f"exit status {status}"
