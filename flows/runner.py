"""Runs each stage as a Prefect task, and batches and pieces as mapped tasks, on this machine or on Dask."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import copy_context
from functools import cache, partial
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import opaque

from ranklake.conf.service import Service
from ranklake.flows.batches import convert_all
from ranklake.flows.pieces import count_piece_workers
from ranklake.flows.pipeline import Result
from ranklake.flows.progress import show_progress
from ranklake.flows.worker import Start, Work, count_workers, open_workers
from ranklake.tasks.errors import UsageError
from ranklake.tasks.ingest.convert.batch import Conversion, convert_batch
from ranklake.tasks.lake.fan_out import StartPieces
from ranklake.tasks.lake.manifest import BatchRecord
from ranklake.tasks.lake.piece_task import build_piece
from ranklake.tasks.request import Request
from ranklake.tasks.storage.failures import OutageError


@task(
    name="convert",
    task_run_name="convert {name}",
    retries=3,
    retry_delay_seconds=5,
    retry_condition_fn=lambda _task, _run, state: isinstance(state.data, OutageError),
    cache_policy=NO_CACHE,
    persist_result=False,
)
def convert_ranks(name: str, do: Callable[[], object]) -> object:
    return do()


build_pieces = convert_ranks.with_options(name="build", task_run_name="build {name}")


class PrefectRunner:
    def run(self, stage: Callable[..., Result], *arguments: object) -> Result:
        with show_progress(stage.__name__):
            return task(cache_policy=NO_CACHE, persist_result=False)(stage)(*map(opaque, arguments))

    def convert(self, conversions: list[Conversion]) -> list[BatchRecord]:
        service = conversions[0].settings.service
        with (
            _on_dask(service, convert_ranks)
            if service.dask_scheduler
            else _here(count_workers(conversions), convert_ranks, convert_batch)
        ) as start:
            return convert_all(conversions, start)

    def piece_workers(self, request: Request) -> AbstractContextManager[StartPieces | None]:
        if request.settings.service.dask_scheduler:
            return _on_dask(request.settings.service, build_pieces)
        count = count_piece_workers(request)
        return _here(count, build_pieces, build_piece) if count else nullcontext()


@contextmanager
def _here(count: int, mapped: Any, do: Callable[[Work], Result]) -> Iterator[Start[Work, Result]]:
    # Each task is a thread that hands its work to a process. Prefect's own process pool costs a
    # fifth of a second a task, and one death breaks it.
    with ThreadPoolTaskRunner[Result](count) as threads, open_workers(count, do) as call:
        yield lambda works: [each.result for each in _map(threads, mapped, call, works)]


@contextmanager
def _on_dask(service: Service, mapped: Any) -> Iterator[Start[Any, Any]]:
    """It connects at the first work, of which a small job may have none."""

    @cache
    def connect() -> Start[Any, Any]:
        try:
            from ranklake.flows.on_dask import Cluster, do_on_dask
        except ImportError:
            raise UsageError("service.dask_scheduler needs: pip install 'ranklake[dask]'") from None
        cluster = stack.enter_context(Cluster(service))
        return partial(cluster.start, partial(_map, cluster, mapped, do_on_dask))

    # From within a stage's task, Prefect would send all that task's parameters along with each piece.
    in_flow = copy_context().run
    with ExitStack() as stack:
        yield lambda works: [partial(in_flow, result) for result in in_flow(connect(), works)]


def _map(runner: Any, mapped: Any, do: Callable[[Work], object], works: list[Work]) -> list[Any]:
    # Prefect would walk through every file of every rank, and `opaque` does not survive the way to Dask.
    parameters = {"name": [each.name for each in works], "do": [partial(do, each) for each in works]}
    return list(runner.map(mapped, parameters))
