"""The stages after conversion. Each asks the graph for tables, and gives the files that it has staged."""

from ranklake.sql.loader import tables_of
from ranklake.tasks.analysis.graph import run_graph
from ranklake.tasks.analysis.inputs import Inputs
from ranklake.tasks.analysis.validation import result_checks
from ranklake.tasks.lake.fan_out import FanOut
from ranklake.tasks.lake.manifest import Files
from ranklake.tasks.lake.workspace import open_workspace


def validate(inputs: Inputs, files: Files) -> Files:
    return _make(inputs, files, "validate", tables_of("cluster/validation", "cluster/layout"))


def summarise(inputs: Inputs, files: Files) -> Files:
    return _make(inputs, files, "summarise", tables_of("cluster"))


def measure_hardware(inputs: Inputs, files: Files) -> Files:
    return _make(inputs, files, "measure_hardware", tables_of("health/hardware"))


def diagnose(inputs: Inputs, files: Files) -> Files:
    own = [each.model.name for each in inputs.own_sql if each.model.columns and not each.file.is_rule]
    return _make(inputs, files, "diagnose", tables_of("causes", "replay", "advice", "timeline") + own)


def score_health(inputs: Inputs, files: Files) -> Files:
    return _make(inputs, files, "score_health", tables_of("health"))


def compare(inputs: Inputs, files: Files) -> Files:
    return _make(inputs, files, "compare", tables_of("comparison"))


def check_results(inputs: Inputs, files: Files) -> Files:
    """Adds to the table validation."""
    with open_workspace(inputs.attempt, inputs.settings, files, {}, "results") as workspace:
        workspace.store("validation", result_checks(workspace, inputs.settings))
        return workspace.staged


def _make(inputs: Inputs, files: Files, part: str, tables: list[str]) -> Files:
    if files.keys() >= set(tables):
        return {}
    with open_workspace(inputs.attempt, inputs.settings, files, inputs.parameters, part) as workspace:
        if inputs.start_pieces:
            workspace.fan_out = FanOut(workspace, inputs.settings, inputs.start_pieces)
        workspace.make(run_graph(inputs.own_sql), tables, inputs)
        return workspace.staged
