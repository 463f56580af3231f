"""Runs the stages without Prefect."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import copy_context

from ranklake.flows.batches import convert_all
from ranklake.flows.pieces import count_piece_workers
from ranklake.flows.pipeline import Result
from ranklake.flows.progress import show_progress
from ranklake.flows.worker import Start, Work, count_workers, open_workers
from ranklake.tasks.ingest.convert.batch import Conversion, convert_batch
from ranklake.tasks.lake.fan_out import StartPieces
from ranklake.tasks.lake.manifest import BatchRecord
from ranklake.tasks.lake.piece_task import build_piece
from ranklake.tasks.request import Request


class DirectRunner:
    def run(self, stage: Callable[..., Result], *arguments: object) -> Result:
        with show_progress(stage.__name__):
            return stage(*arguments)

    def convert(self, conversions: list[Conversion]) -> list[BatchRecord]:
        is_one_process = conversions[0].settings.workers == 1  # as for a debugger
        with _in_threads(count_workers(conversions), convert_batch, is_one_process) as start:
            return convert_all(conversions, start)

    def piece_workers(self, request: Request) -> AbstractContextManager[StartPieces | None]:
        count = count_piece_workers(request)
        return _in_threads(count, build_piece) if count else nullcontext()


@contextmanager
def _in_threads(
    count: int, do: Callable[[Work], Result], is_one_process: bool = False
) -> Iterator[Start[Work, Result]]:
    with ExitStack() as stack:
        threads = ThreadPoolExecutor(count)
        stack.callback(threads.shutdown, cancel_futures=True)
        call = do if is_one_process else stack.enter_context(open_workers(count, do))
        yield lambda works: [threads.submit(copy_context().run, call, each).result for each in works]
