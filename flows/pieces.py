"""When workers build the pieces of a large job's models, and what happens if one of them dies."""

from collections.abc import Callable
from functools import partial

import loky

from ranklake.flows.worker import WorkerDiedError
from ranklake.tasks.errors import RanklakeError
from ranklake.tasks.lake.engine import threads_within
from ranklake.tasks.lake.fan_out import StartPieces
from ranklake.tasks.lake.piece_task import PieceTask
from ranklake.tasks.lake.pieces import MOST_PIECES
from ranklake.tasks.lake.table_parts import TableParts
from ranklake.tasks.request import Request
from ranklake.tasks.storage.folders import Storage


def count_piece_workers(request: Request) -> int:
    """On this machine. 0 unless they have twice the flow's own threads, which need no files between them."""
    settings, cores = request.settings, loky.cpu_count()
    count = min(settings.workers or cores, cores, MOST_PIECES)
    is_faster = count >= 2 * threads_within(settings.convert.memory_limit_mb)
    return count if is_faster and not Storage.at(request.lake).is_private_to_process else 0


def trying_twice(start: StartPieces) -> StartPieces:
    """A worker can be killed for no fault of the piece's."""

    def result_of(task: PieceTask, first_try: Callable[[], TableParts]) -> TableParts:
        try:
            return first_try()
        except WorkerDiedError:
            (second_try,) = start([task])
        try:
            return second_try()
        except WorkerDiedError as error:
            raise RanklakeError(
                f"the piece {task.name} failed twice: {error}. "
                "If memory ran out, lower workers or convert.memory_limit_mb"
            ) from None

    return lambda tasks: [partial(result_of, *each) for each in zip(tasks, start(tasks), strict=True)]
