"""The service's work, a night's or one job's. Prefect's part of it is handed in."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ranklake.conf.settings import Settings
from ranklake.tasks.errors import ConflictError, NoCaptureError, NoDataError, RanklakeError
from ranklake.tasks.lake.commits import finish_commits
from ranklake.tasks.lake.manifest import Manifest, check_format, newest_manifest
from ranklake.tasks.queries.render.index import render_index
from ranklake.tasks.request import Request
from ranklake.tasks.service.alerts import (
    FAILED,
    REGRESSED,
    UNUSABLE,
    Subject,
    find_alerts,
    subject_of,
    unusable,
)
from ranklake.tasks.service.announcements import Announcement, request_for
from ranklake.tasks.service.receipts import Receipt, forget, read_receipt, write_receipt
from ranklake.tasks.service.scan import pass_over, run_folders, runs_of, standing_of
from ranklake.tasks.service.telling import Teller
from ranklake.tasks.storage.failures import describe
from ranklake.tasks.storage.folders import Storage
from ranklake.tasks.storage.names import as_text

_OVERTAKEN = "analysed by another writer"


@dataclass(frozen=True)
class Round:
    settings: Settings
    teller: Teller
    analyse: Callable[[Request], object]
    say: Callable[[str, str], None]
    """Takes a run and its outcome."""
    log_link: str | None = None

    @property
    def lake(self) -> Storage:
        return Storage.at(self.settings.lake)

    def scan(self, root: str) -> dict[str, str]:
        with self._telling_failures(Subject()):
            sources = run_folders(Storage.at(root), self.lake)
            if check_format(self.lake):
                finish_commits(self.lake)
        outcomes: dict[str, str] = {}
        for source in sources:
            run = as_text(posixpath.basename(source))
            try:
                with self._telling_failures(Subject(run)):
                    request, owner = request_for(source, self.settings, Announcement())
                run = request.run
                outcomes[run] = self._scan_run(request, subject_of(request, owner))
            except Exception as error:  # noqa: BLE001 - one run never sinks the night
                outcomes[run] = f"failed: {describe(error)}"
            self.say(run, outcomes[run])
        self._refresh_index()
        forget(self.lake, None, FAILED)
        if failed := [run for run, outcome in outcomes.items() if outcome.startswith("failed")]:
            raise RanklakeError(f"{len(failed)} of {len(outcomes)} runs failed: {', '.join(failed)}")
        return outcomes

    def job_ended(self, source: str, announcement: Announcement) -> str:
        with self._telling_failures(Subject()):
            request, owner = request_for(source, self.settings, announcement)
        subject = subject_of(request, owner)
        try:
            with self._telling_failures(subject):
                outcome = self._analyse_and_tell(request, subject)
                if outcome == _OVERTAKEN:  # that one may have begun before the job and owner were known
                    outcome = self._analyse_and_tell(request, subject)
        finally:
            self._refresh_index()
        self.say(request.run, outcome)
        return outcome

    def _scan_run(self, request: Request, subject: Subject) -> str:
        try:
            with self._telling_failures(subject):
                standing = standing_of(request)
                if standing == "unchanged":
                    forget(self.lake, request.run, FAILED)
                return self._analyse_and_tell(request, subject) if standing == "due" else standing
        except NoDataError as error:  # many jobs are not profiled, and no retry mends a damaged capture
            pass_over(request)
            return f"no usable data: {describe(error)}"

    def _analyse_and_tell(self, request: Request, subject: Subject) -> str:
        """A recording that fails holds up the news of no other."""
        told = {each.run: self._told_before(each.run) for each in [request, *runs_of(request)]}
        errors: dict[str, RanklakeError | None] = {}
        try:
            self.analyse(request)
        except RanklakeError as error:
            if error.analysis is None:
                return self._tell(request, subject, told[request.run], error)
            errors = {each.run: each.error for each in error.analysis.recordings}
        outcomes, failures = [], []
        for each in runs_of(request):
            before = told[each.run] if each.run in told else self._told_before(each.run)
            try:
                outcomes.append(
                    self._tell(each, subject_of(each, subject.owner), before, errors.get(each.run))
                )
            except RanklakeError as error:
                failures.append(error)
        if failures:
            raise min(failures, key=lambda each: each.exit_status)
        forget(self.lake, request.run, FAILED, UNUSABLE)
        return next((each for each in (_OVERTAKEN, "regressed") if each in outcomes), outcomes[0])

    def _tell(self, request: Request, subject: Subject, told: list[str], error: RanklakeError | None) -> str:
        lake, run = self.lake, request.run
        if isinstance(error, ConflictError):
            return _OVERTAKEN
        if isinstance(error, NoDataError):
            if not isinstance(error, NoCaptureError):
                self._tell_unusable(request, subject, error, told)
            forget(lake, run, FAILED)
        if error:
            raise error
        manifest = self._manifest(request)
        listing = manifest.origin.listing if manifest else None
        alerts = list(find_alerts(lake, run, subject))
        if news := [alert for alert in alerts if alert.id not in told]:
            write_receipt(lake, run, Receipt(told=told, pending=listing))
        if self.teller.tell(news):
            write_receipt(lake, run, Receipt(listing, told + [alert.id for alert in news]))
        forget(lake, run, FAILED, UNUSABLE)
        return "regressed" if any(alert.kind == REGRESSED for alert in alerts) else "analysed"

    def _tell_unusable(self, request: Request, subject: Subject, error: NoDataError, told: list[str]) -> None:
        if self._manifest(request):  # a job that hung often leaves few whole captures
            found = find_alerts(self.lake, request.run, subject)
            faults = [each for each in found if each.kind not in ("slow", REGRESSED) and each.id not in told]
        else:
            faults, subject = [], replace(subject, report=None, link=self.log_link)
        self.teller.tell([*faults, unusable(subject, error)])

    def _told_before(self, run: str) -> list[str]:
        """What an earlier release has dealt with is no news, though it told only of regressions."""
        receipt = read_receipt(self.lake, run)
        if receipt.told is not None or receipt.listing is None:
            return receipt.told or []
        try:
            told = [alert.id for alert in find_alerts(self.lake, run, Subject())]
        except RanklakeError:  # the analysis may mend the run
            return []
        write_receipt(self.lake, run, Receipt(receipt.listing, told))
        return told

    def _manifest(self, request: Request) -> Manifest | None:
        manifest = newest_manifest(self.lake, request.run)
        return manifest if manifest and manifest.source == request.source else None

    def _refresh_index(self) -> None:
        with self._telling_failures(Subject()):
            if check_format(self.lake):
                render_index(self.settings.lake, self.settings)

    @contextmanager
    def _telling_failures(self, subject: Subject) -> Iterator[None]:
        try:
            yield
        except NoDataError:
            raise
        except Exception as error:
            self.teller.tell_failure(replace(subject, report=None, link=self.log_link), error)
            raise
