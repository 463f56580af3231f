"""Makes a small job fan its models out as a large one does. As a program, it is `ranklake` doing so."""

import sys
from contextlib import contextmanager, nullcontext
from functools import partial
from unittest.mock import patch

from ranklake.flows import cli
from ranklake.flows.direct import DirectRunner
from ranklake.tasks.lake import fan_out
from ranklake.tasks.lake.piece_task import build_piece
from ranklake.tasks.lake.workspace import Workspace


@contextmanager
def as_if_large(tasks, only=None):
    """Each model with a `split`, or each of `only`, becomes so many tasks if it has that many rows."""
    call = fan_out.FanOut.__call__
    with (
        patch.object(Workspace, "_is_small", lambda _: False),
        patch.multiple(fan_out, ROWS_PER_TASK=1, MOST_PIECES=tasks),
        patch.object(
            fan_out.FanOut,
            "__call__",
            lambda self, model: call(self, model) if only is None or model.name in only else None,
        ),
    ):
        yield


@contextmanager
def pieces_in_this_process():
    """Gives the tasks that were started. Each runs only when its result is asked for."""
    started = []

    def start(tasks):
        started.extend(tasks)
        return [partial(build_piece, each) for each in tasks]

    with patch.object(DirectRunner, "piece_workers", lambda *_: nullcontext(start)):
        yield started


if __name__ == "__main__":
    with as_if_large(4):
        sys.exit(cli.run(sys.argv[1:]))
