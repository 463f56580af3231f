"""What the models and Python steps of a run may use, beside its tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ranklake.conf.run_facts import RunFacts
from ranklake.conf.settings import Settings
from ranklake.reports.readings import SIGNS_OF_A_FAULT
from ranklake.sql.graph import python_step
from ranklake.tasks.analysis.advice.steps import OwnSql
from ranklake.tasks.ingest.discover.survey import LOST_CAPTURE
from ranklake.tasks.ingest.keep.earlier import Earlier
from ranklake.tasks.lake.attempt import Attempt
from ranklake.tasks.lake.engine import Connection, load_rows
from ranklake.tasks.lake.fan_out import StartPieces
from ranklake.tasks.lake.workspace import Workspace
from ranklake.tasks.readers.base import SourceFile
from ranklake.tasks.readers.flight_recorder.discovery import DumpFile
from ranklake.tasks.request import Request


@dataclass(frozen=True)
class Inputs:
    request: Request
    attempt: Attempt
    source_folder: str
    profiles: list[SourceFile]
    skipped: dict[str, str]
    """Why each file that was not read was left out."""
    own_sql: list[OwnSql]
    earlier: Earlier | None
    dumps: Sequence[DumpFile] = ()
    start_pieces: StartPieces | None = None
    """None if there are no workers to help."""

    @property
    def settings(self) -> Settings:
        return self.request.settings

    @property
    def parameters(self) -> dict[str, Any]:
        request = self.request
        steps = None if request.steps is None else list(request.steps)
        of_run = {"steps": steps, "source": request.source, "job": request.job}
        return parameters_of(self.settings, request.facts) | of_run


def parameters_of(settings: Settings, facts: RunFacts | None = None) -> dict[str, Any]:
    """The settings and stated facts that a model may bind as $name."""
    facts = facts or RunFacts()
    sections = (settings.thresholds, settings.advisor, settings.hardware, settings.benchmarks)
    return {
        **{name: value for section in sections for name, value in section},
        **settings.model_dump(include={"warmup", "pipeline_stages", "min_usable_share"}),
        "job_chores": "(?i)" + ("|".join(settings.job_chores) or "$^"),
        **{f"stated_{name}": value for name, value in facts},
        "stated_labels": json.dumps(facts.labels, ensure_ascii=False) if facts.labels else None,
        "signs_of_a_fault": sorted(SIGNS_OF_A_FAULT),
        "scenario": settings.health.scenario,
        "link_transports": list(settings.health.link_gb_per_s),
        "link_gb_per_s": list(settings.health.link_gb_per_s.values()),
    }


@python_step(makes=["raw_skipped"])
def skipped_files(workspace: Workspace, inputs: Inputs) -> None:
    rows = [(path, reason, reason.endswith(LOST_CAPTURE)) for path, reason in inputs.skipped.items()]
    columns = {"path": "VARCHAR", "reason": "VARCHAR", "is_lost_capture": "BOOLEAN"}
    load_rows(workspace.connection, "raw_skipped", columns, rows)


@python_step(makes=["raw_weights", "raw_targets", "raw_nominal_links"])
def health_settings(workspace: Workspace, inputs: Inputs) -> None:
    load_health_settings(workspace.connection, inputs.settings)


def load_health_settings(connection: Connection, settings: Settings) -> None:
    health = settings.health
    weights = [(scenario, *weight) for scenario, parts in health.weights.items() for weight in parts]
    load_rows(
        connection, "raw_weights", {"scenario": "VARCHAR", "part": "VARCHAR", "weight": "DOUBLE"}, weights
    )
    load_rows(connection, "raw_targets", {"target": "VARCHAR", "threshold": "DOUBLE"}, health.targets)
    links = health.link_gb_per_s.items()
    load_rows(connection, "raw_nominal_links", {"transport": "VARCHAR", "gb_per_s": "DOUBLE"}, links)
