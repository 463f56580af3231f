"""The order of the stages, written once. A runner decides where each one runs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Protocol, TypeVar

from ranklake.flows.inspection import inspecting_in_processes
from ranklake.flows.pieces import trying_twice
from ranklake.tasks.analysis.advice.own_sql import load_own_sql
from ranklake.tasks.analysis.changes import analysis_key
from ranklake.tasks.analysis.commit import AnalysedRecording, Analysis, commit, require_usable_data
from ranklake.tasks.analysis.inputs import Inputs
from ranklake.tasks.analysis.iterations.stage import align_iterations
from ranklake.tasks.analysis.meetings.recognition import recognise
from ranklake.tasks.analysis.stages import (
    check_results,
    compare,
    diagnose,
    measure_hardware,
    score_health,
    summarise,
    validate,
)
from ranklake.tasks.analysis.validation import import_expectations_meanwhile
from ranklake.tasks.errors import ConflictError, RanklakeError
from ranklake.tasks.ingest.convert.batch import Conversion
from ranklake.tasks.ingest.discover.parts import Part
from ranklake.tasks.ingest.discover.plan import Plan, discover
from ranklake.tasks.ingest.keep.ranks import keep_ranks
from ranklake.tasks.ingest.recordings.split import Split, split_source
from ranklake.tasks.lake.attempt import Attempt
from ranklake.tasks.lake.engine import limited_memory
from ranklake.tasks.lake.fan_out import StartPieces
from ranklake.tasks.lake.manifest import BatchRecord, Files, newest_manifest
from ranklake.tasks.lake.recordings import Recordings
from ranklake.tasks.queries.render.recordings import render_recordings
from ranklake.tasks.queries.render.stage import render
from ranklake.tasks.request import Request
from ranklake.tasks.storage.failures import OutageError, explained_failures
from ranklake.tasks.storage.folders import Storage

Result = TypeVar("Result")


class Runner(Protocol):
    def run(self, stage: Callable[..., Result], *arguments: object) -> Result: ...

    def convert(self, conversions: list[Conversion]) -> list[BatchRecord]: ...

    def piece_workers(self, request: Request) -> AbstractContextManager[StartPieces | None]:
        """None if a large job's models are best built in the stages' own process."""


def run_pipeline(request: Request, runner: Runner) -> Analysis:
    with (
        explained_failures(request.lake),
        limited_memory(request.settings.convert.memory_limit_mb),
        inspecting_in_processes(request.settings.workers),
    ):
        split = runner.run(split_source, request, analysis_key)
        if split.recordings:
            return _run_recordings(request, split, split.recordings, runner)
        request, part = split.runs[0]
        report = _run_one(request, part, runner)
    return Analysis(request.run, request.lake, report, [AnalysedRecording(request.run, request.job, report)])


def _run_recordings(request: Request, split: Split, found: Recordings, runner: Runner) -> Analysis:
    """One that fails holds up no other. The worst error is raised at the end."""
    done: dict[str, AnalysedRecording] = {}
    for each, part in split.runs:
        try:
            with explained_failures(request.lake):
                done[each.run] = AnalysedRecording(each.run, each.job, _run_one(each, part, runner))
        except OutageError:
            raise
        except RanklakeError as error:
            done[each.run] = AnalysedRecording(each.run, each.job, None, error)
    messages = {run: each.error and str(each.error).partition("\n")[0] for run, each in done.items()}
    overview, page = runner.run(render_recordings, request, found, messages)
    recordings = [done[each.run] for each in overview.recordings if each.run in done]
    analysis = Analysis(recordings[0].run, request.lake, page, recordings, overview)
    if errors := [each.error for each in recordings if each.error]:
        worst = min(errors, key=lambda each: each.exit_status)
        worst.analysis = analysis
        raise worst
    return analysis


def _run_one(request: Request, part: Part, runner: Runner) -> str:
    try:
        _analyse(request, part, runner)
    except ConflictError:
        newest = newest_manifest(Storage.at(request.lake), request.run)
        if not (newest and newest.is_pruned):
            raise
        _analyse(request, part, runner)  # what won was `prune`, which has no newer result to offer
    report = runner.run(render, request.lake, request.run, request.out, request.settings)
    require_usable_data(request, report)
    return report


def _analyse(request: Request, part: Part, runner: Runner) -> None:
    if plan := runner.run(discover, request, analysis_key(request), part):
        with _abandoning_on_failure(plan.attempt):
            _build_and_commit(request, runner, plan)


def _build_and_commit(request: Request, runner: Runner, plan: Plan) -> None:
    attempt = plan.attempt
    import_expectations_meanwhile()
    conversions = [Conversion(attempt, request.settings, plan.source_folder, each) for each in plan.batches]
    converted = runner.convert(conversions) if conversions else []
    batches = runner.run(align_iterations, attempt, plan.reused + converted)
    if again := runner.run(recognise, request, plan, batches):
        stale = [each.batch.ranks for each in again]
        batches = [each for each in batches if each.ranks not in stale] + runner.convert(again)
    if plan.earlier:
        batches = runner.run(keep_ranks, request, attempt, plan.earlier, batches)
    if again or plan.earlier:
        batches = runner.run(align_iterations, attempt, batches)
    batches.sort(key=lambda batch: batch.ranks)
    files = _together(*(batch.files for batch in batches))
    own_sql = load_own_sql(request.settings)
    inputs = Inputs(
        request,
        attempt,
        plan.source_folder,
        plan.profiles,
        plan.origin.skipped,
        own_sql,
        plan.earlier,
        plan.dumps,
    )
    with runner.piece_workers(request) as start:
        inputs = replace(inputs, start_pieces=start and trying_twice(start))
        for stage in (validate, summarise, measure_hardware, diagnose, score_health, compare, check_results):
            files = _together(files, runner.run(stage, inputs, files))
    runner.run(commit, request, attempt, files, batches, plan.origin)


@contextmanager
def _abandoning_on_failure(attempt: Attempt) -> Iterator[None]:
    try:
        yield
    except OutageError:
        raise  # the converted batches stay, for the next attempt to resume from
    except BaseException as error:
        has_lost = False
        with suppress(OSError, RanklakeError):  # the first error is the one to tell
            has_lost = attempt.abandon()
        # The winner of a race clears the loser's files, which can fail any stage.
        if has_lost and isinstance(error, Exception):
            raise attempt.conflict() from error
        raise


def _together(*parts: Files) -> Files:
    files: Files = {}
    for part in parts:
        for table, paths in part.items():
            files.setdefault(table, []).extend(paths)
    return files
