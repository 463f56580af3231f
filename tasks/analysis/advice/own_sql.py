"""Checks a user's SQL by running it over empty tables, so that a mistake shows before any conversion."""

import re
from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ranklake.conf.settings import Settings
from ranklake.sql.cause_folders import load_causes
from ranklake.sql.loader import advice_rules, stored_tables
from ranklake.sql.model import Column, Model
from ranklake.tasks.analysis.advice.own_files import OwnFile, parse_own_file, read_own_files
from ranklake.tasks.analysis.advice.rules import ADVICE_COLUMNS, advice_inputs, input_of
from ranklake.tasks.analysis.advice.steps import OwnSql, blaming
from ranklake.tasks.analysis.graph import run_graph
from ranklake.tasks.lake.building import build
from ranklake.tasks.lake.engine import Connection, create_table, open_duckdb
from ranklake.tasks.lake.macros import define_macros


def load_own_sql(settings: Settings) -> list[OwnSql]:
    """The user's summaries and rules, each after those that it reads."""
    files = read_own_files(settings.advisor.sql_folder)
    if not files:
        return []
    _check_names(files)
    parameters = settings.thresholds.model_dump() | settings.advisor.model_dump()
    by_name = {file.name: file for file in files}
    after_rules = run_graph().downstream("raw_advice") & stored_tables().keys()
    summaries = {file.name for file in files if not file.is_rule}
    checked = []
    with open_duckdb(threads=1, enable_external_access=False) as connection:
        define_macros(connection)
        models = {file.name: parse_own_file(connection, file) for file in files}
        _create_inputs(connection, models, by_name)
        for name in _in_order(models, by_name):
            file, model = by_name[name], models[name]
            if late := after_rules.intersection(model.reads):
                if file.is_rule:
                    raise file.refuse(f"a rule cannot read {min(late)}, which is made after the rules")
                after_rules.add(name)
            with blaming(file):
                tried = _try_out(connection, file, model, parameters)
            checked.append(OwnSql(file, _set_apart(tried, summaries)))
    return checked


def _check_names(files: list[OwnFile]) -> None:
    ours = {name for name in stored_tables() if name[0] != "_"} | {rule.name for rule in advice_rules()}
    seen: dict[str, str] = {}
    for file in files:
        if file.name in ours or file.name in load_causes() or file.name.startswith("raw_"):
            raise file.refuse(f"ranklake uses the name {file.name} itself: rename the file")
        if seen.setdefault(file.name, file.uri) != file.uri:
            raise file.refuse(f"{seen[file.name]} has the same name: rename one")


def _create_inputs(connection: Connection, models: Mapping[str, Model], files: Mapping[str, OwnFile]) -> None:
    readers = {table: name for name, model in models.items() for table in model.reads}
    for table in sorted((readers.keys() & stored_tables().keys()) - models.keys()):
        if table.startswith("_"):
            raise files[readers[table]].refuse(f"it cannot read {table}, which is internal")
        create_table(connection, table, {each.name: each.type for each in stored_tables()[table].columns})


def _in_order(models: Mapping[str, Model], files: Mapping[str, OwnFile]) -> list[str]:
    graph = {name: [each for each in model.reads if each in models] for name, model in models.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = error.args[1]
        raise files[circle[0]].refuse(f"these files read each other: {' -> '.join(circle)}") from None


def _try_out(connection: Connection, file: OwnFile, model: Model, parameters: Mapping[str, Any]) -> Model:
    """Gives a summary the columns that its header leaves out."""
    if unknown := model.parameters - parameters.keys():
        raise file.refuse(f"${min(unknown)} is no setting of [thresholds] or [advisor]")
    build(connection, model, parameters)
    types = {row[0]: row[1] for row in connection.sql(f'DESCRIBE "{model.name}"').fetchall()}
    if file.is_rule:
        _check_rule(file, model, {name.lower(): kind for name, kind in types.items()})
        connection.execute(f'DROP TABLE "{model.name}"')  # nothing can read a rule
        return model
    if model.name.startswith("_"):
        return replace(model, query=model.typed_query, columns=())  # a working table is not stored
    for name in types:
        if name.lower() in ("run", "filename") or not re.fullmatch(r"\w+", name):
            raise file.refuse(f"a column cannot be called {name!r}: give it another name with AS")
    connection.execute(f'FROM "{model.name}" ORDER BY {", ".join(model.order) or "ALL"}')
    # A sum of integers is a HUGEINT, which Parquet would hold as a float.
    found = (Column(name, kind.replace("HUGEINT", "BIGINT"), False, "") for name, kind in types.items())
    return replace(model, columns=model.columns or tuple(found))


def _set_apart(model: Model, summaries: set[str]) -> Model:
    """Gives the user's working tables names that ours cannot have, whatever a release calls those."""
    apart = {name: f"own.{name}" for name in summaries if name.startswith("_")}
    reads = [name for name in model.reads if name in summaries or name in stored_tables()]
    aliases = ", ".join(f'"{name}" AS (FROM "{apart[name]}")' for name in reads if name in apart)
    return replace(
        model,
        name=apart.get(model.name, model.name),
        reads=tuple(apart.get(name, name) for name in reads),
        query=f"WITH {aliases} FROM (\n{model.query}\n)" if aliases else model.query,
    )


def _check_rule(file: OwnFile, rule: Model, types: Mapping[str, str]) -> None:
    if "title" not in types:
        raise file.refuse(f"a rule needs a column title. It may also have: {', '.join(ADVICE_COLUMNS)}")
    if "ranks" in types and "rank" not in types:
        raise file.refuse("a rule gives one row per rank, in a column rank, and no list of ranks")
    for name in ("rank", "cost_ns", "bound_ns"):
        if not re.fullmatch(r"\w*INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\)", types.get(name, "INTEGER")):
            raise file.refuse(f"the column {name} must be a number, and is {types[name]}")
    if rule.needs[1:] not in ((), ("training",)) or input_of(rule) not in advice_inputs():
        raise file.refuse(f"`needs` takes one of: {', '.join(sorted(advice_inputs()))}")
