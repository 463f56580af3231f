"""Runs small queries at once, one to a core. Their time goes on planning, which DuckDB does on one thread."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from typing import Any

from ranklake.tasks.lake.engine import Connection, open_cursor

Submit = Callable[[Callable[[Connection], Any]], Future[Any]]
_MOST_THREADS = 4


@contextmanager
def side_by_side(connection: Connection) -> Iterator[Submit]:
    """Work is given a cursor of its own. It starts in order, so it may wait for what was submitted before."""
    ((threads,),) = connection.execute("SELECT current_setting('threads')").fetchall()
    count, idle = min(threads, _MOST_THREADS), SimpleQueue[Connection]()

    def run(work: Callable[[Connection], Any]) -> Any:
        cursor = idle.get()
        try:
            return work(cursor)
        finally:
            idle.put(cursor)

    with ExitStack() as stack:
        for _ in range(count):
            idle.put(stack.enter_context(open_cursor(connection)))
        connection.execute("SET threads = 1")
        pool = ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, cancel_futures=True)
        yield lambda work: pool.submit(run, work)
    connection.execute(f"SET threads = {threads}")
