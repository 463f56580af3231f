"""A cause is one folder: nothing else needs to know of it, and it keeps to its declarations."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import ranklake
from ranklake.reports.outline import HANG, TOPICS
from ranklake.sql.cause_folders import FOLDER, PARTS, load_causes, load_part, read_cause, shared_wording
from ranklake.sql.model import load_folder
from ranklake.tasks.analysis.graph import run_graph
from tests.diagnosis.given import Given
from tests.diagnosis.plain_jobs import Job
from tests.lakes import Run

PACKAGE = Path(ranklake.__file__).parent
# The settings, and the simulator with its two commands.
MAY_NAME_CAUSES = ("conf/", "tasks/simulator/", "flows/commands/simulate.py", "flows/commands/demo.py")


def without_comments(text):
    return re.sub(r"(?m)(--|#) .*$", "", text)


def test_a_causes_name_appears_only_in_its_folder_the_settings_and_the_simulator():
    named = set()
    for folder, _, files in os.walk(PACKAGE, followlinks=True):
        for file in (Path(folder, name) for name in files if not name.endswith(".pyc")):
            place = file.relative_to(PACKAGE).as_posix()
            words = set(re.findall(r"\w+", without_comments(file.read_text(encoding="utf-8"))))
            for cause in words & load_causes().keys() - {"hang"}:  # which is also a state of the run
                if not place.startswith((*MAY_NAME_CAUSES, f"sql/causes/{cause}/")):
                    named.add((cause, file.name))
    # These mean the table step_jitter, and the part of the health score, which are namesakes of a cause.
    assert named == {("step_jitter", "jitter.sql"), ("step_jitter", "_health_measures.sql")}


def test_only_declared_outputs_are_read_outside_a_causes_folder():
    models = load_folder("causes")
    readers = [
        (model.folder, model.reads) for model in models + load_folder("queries") + load_folder("advice")
    ]
    readers += [(getattr(node, "folder", ""), node.reads) for node in run_graph().makers.values()]
    gathered = [("causes", run_graph().makers[table].reads) for table, _ in PARTS.values()]
    gathered.append(("", run_graph().makers["raw_cause_parts"].reads))
    for name, cause in load_causes().items():
        own = {model.name for model in load_folder(f"causes/{name}")} - {*PARTS, "explain", "culprits"}
        assert own >= set(cause.outputs), name
        for folder, reads in (each for each in readers if each not in gathered):
            assert folder == f"causes/{name}" or own & set(reads) <= set(cause.outputs), (folder, name)


def test_the_generic_models_read_nothing_of_any_one_cause():
    own = {model.name for name in load_causes() for model in load_folder(f"causes/{name}")} - PARTS.keys()
    generic = [model for model in load_folder("causes") if model.folder == "causes"]
    for model in (*generic, *load_folder("replay")):
        assert not own & set(model.reads), model.name


@pytest.mark.parametrize("part", PARTS)
def test_a_part_gives_only_columns_that_are_used(part):
    tables = Given()
    for name, model in load_part(part).items():
        for source in model.reads:
            tables._provide(source)
        bound = {each: tables.parameters[each] for each in model.parameters}
        columns = {column[0] for column in tables.connection.execute(model.query, bound).description}
        assert columns <= PARTS[part][1].keys(), name


def test_cause_sql_holds_no_sentence():
    for name in load_causes():
        for model in load_folder(f"causes/{name}"):
            texts = re.findall(r"'([^']*)'", without_comments(model.query))
            assert [text for text in texts if len(text.split()) > 1] == [], (name, model.name)


def test_each_cause_has_a_section_of_the_report_and_words_for_its_codes():
    for name, cause in load_causes().items():
        assert cause.topic in [topic.key for topic in (HANG, *TOPICS)], name
        parts = ("coverage", "fix") if cause.is_priced else ("coverage",)
        queries = " ".join(load_part(part)[name].query for part in parts)
        assert set(re.findall(r"'(\w+)'\)? AS \w+_code", queries)) <= cause.reasons.keys(), name
        assert not cause.reasons.keys() & shared_wording()["reasons"].keys(), name


def declared(**changes):
    with (FOLDER / "slow_link/cause.toml").open("rb") as file:
        keys = tomllib.load(file) | {"outputs": [], "reasons": None} | changes
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None]
    return "".join(lines) + "[reasons]\n"


def write(folder, **files):
    folder.mkdir()
    for name, text in files.items():
        (folder / (f"{name}.toml" if name == "cause" else f"{name}.sql")).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "has no fix.sql"),
        ({"is_priced": False, "blames": "host"}, "has no verdicts.sql"),
        ({"verify": None}, "cause.toml: Object missing required field `verify`"),
        ({"dificulty": "low"}, "cause.toml: Object contains unknown field `dificulty`"),
    ],
)
def test_an_incomplete_folder_fails_to_load(tmp_path, changes, message):
    folder = write(tmp_path / "toy", cause=declared(**changes), suspects="", coverage="")
    with pytest.raises(ValueError, match=f"toy.{message}"):
        read_cause(folder)


TOY = {
    "cause": declared(
        topic="host",
        blames="device",
        checked="ranks with a GELU",
        title="Slow GELU on {{ place }}",
        evidence="It takes {{ time_ns|as_time }}.",
        action="Fuse it.",
        verify="Look again.",
    )
    + 'gelu_over_a_millisecond = "its GELU takes over a millisecond"',
    "_gelus": """-- Toy.
-- reads: op_stats
SELECT rank, avg(total_ns / calls) AS time_ns, if(time_ns > 1e6, 'slow_gelu', 'normal') AS verdict
FROM op_stats WHERE name = 'gelu' GROUP BY rank""",
    "suspects": """-- Toy.
-- reads: _gelus
SELECT [rank] AS ranks, {time_ns: time_ns} AS facts FROM _gelus WHERE verdict = 'slow_gelu'""",
    "verdicts": """-- Toy.
-- reads: _gelus
SELECT rank, verdict, if(time_ns > 1e6, 'gelu_over_a_millisecond', NULL) AS reason_code FROM _gelus""",
    "fix": """-- Toy.
-- reads: _gelus, _replay_operations
SELECT node, (SELECT min(busy_ns) FROM _replay_operations WHERE segment = 0) / busy_ns AS busy_scale
FROM _replay_operations INNER JOIN _gelus USING (rank) WHERE verdict = 'slow_gelu' AND segment = 0""",
    "coverage": "-- Toy.\n-- reads: _gelus\nSELECT count(*) AS checked FROM _gelus",
}
UNPRICED = {
    "cause": declared(is_priced=False, title="Always", evidence="{{ n }} of them.", action="-", verify="-"),
    "suspects": "-- Toy.\nSELECT {n: 3} AS facts",
    "coverage": "-- Toy.\nSELECT 1 AS checked",
}


@pytest.mark.slow
def test_a_new_folder_is_named_priced_and_reported_and_a_fix_switched_off_loses_no_finding(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "code/ranklake")
    write(package / "sql/causes/slow_gelu", **TOY)
    write(package / "sql/causes/unpriced_toy", **UNPRICED)
    (package / "sql/causes/slow_link/fix.sql").write_text("-- Off.\nSELECT 0 AS node WHERE false")
    job = Job(
        tp=2,
        dp=4,
        layers=1,
        steps=2,
        slowness=lambda rank, _, name: 6 if (rank, name) == (2, "gelu") else 1,
        link=lambda members, _: 4 if members == [4, 5] else 1,
    )
    lake, source = tmp_path / "lake", job.write(tmp_path / "job")
    script = (
        "import sys, ranklake.flows.cli as cli; source, lake = sys.argv[1:];"
        "cli.run(['analyze', source, '--lake', lake, '--direct', '--workers', '1']);"
        "cli.run(['explain', 'job', '--rank', '2', '--lake', lake])"
    )
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    done = subprocess.run(
        [sys.executable, "-c", script, source, lake], env=environment, capture_output=True, text=True
    )
    assert "slow_gelu: at fault, as its GELU takes over a millisecond" in done.stdout, done.stderr

    run = Run(lake, "job")
    found = (
        "SELECT cause, ranks, cost_ns, no_cost_code FROM findings JOIN replays USING (cause, run) ORDER BY 1"
    )
    assert run.rows(found.replace("cost_ns,", "findings.cost_ns,")) == [
        ("slow_gelu", [2], pytest.approx(job.saving_ns(slowness=lambda *_: 1), abs=20_000), None),
        ("slow_link", [4, 5], None, "empty_fix"),
        ("unpriced_toy", [], None, "unpriced"),
    ]
    assert run.rows("SELECT rank, cause FROM slow_ranks WHERE is_slow") == [(2, "slow_gelu")]
    assert run.rows("SELECT outcome, detail FROM coverage WHERE rule = 'slow_gelu'") == [
        ("found", "ranks with a GELU: 8")
    ]
    page = (lake / "_reports/run=job/report.html").read_text()
    assert "Slow GELU on rank 2" in page
    assert re.search(r'It takes 1.2 ms\.[^<]*<a href="#host">', page)
