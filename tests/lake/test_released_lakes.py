"""A lake that a release wrote opens, whole, in this one. The archives are never rewritten."""

import json
import tarfile
from dataclasses import replace

import duckdb
import pytest

import ranklake
from ranklake.sql.loader import stored_tables
from ranklake.tasks.simulator import simulate
from tests.lake.jobs import assert_glob_equals_views, rows
from tests.lake.released_lake import FOLDER, RUNS, SLOW_RANK
from tests.lakes import analysed

ARCHIVES = sorted(FOLDER.glob("*.tar.xz"))
FULLEST = [path for path in ARCHIVES if "every-table" in path.name]


def lakes(archives):
    return pytest.mark.parametrize("lake", archives, ids=lambda path: path.name, indirect=True)


@pytest.fixture
def lake(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path / "lake", filter="data")
    return tmp_path / "lake"


def written_tables(lake):
    """The public tables, read without ranklake."""
    plain = duckdb.connect()
    folders = (folder for folder in lake.iterdir() if folder.is_dir() and not folder.name.startswith("_"))
    return {each.name: plain.read_parquet(f"{each}/*/*.parquet", hive_partitioning=True) for each in folders}


def broken_promises(lake, tables):
    """The released columns that `tables`, which say what is written today, lack or have retyped."""
    today = {(name, each.name, each.type) for name, table in tables.items() for each in table.columns}
    released = {
        (name, column, str(kind))
        for name, table in written_tables(lake).items()
        for column, kind in zip(table.columns, table.types, strict=True)
        if column != "run"
    }
    return released - today


@lakes(ARCHIVES)
def test_the_faults_of_an_old_run_are_listed(lake, cli):
    (fault,) = json.loads(cli("faults", "slow", "--lake", lake, "--format", "json").stdout)
    has_index = "device_index" in written_tables(lake)["ranks"].columns  # the job has one host
    assert (fault["rank"], fault["device_index"]) == (SLOW_RANK, SLOW_RANK if has_index else None)
    assert cli("faults", "slow", "--lake", lake, "--format", "hosts").stdout == f"{fault['host']}\n"
    assert cli("faults", "healthy", "--lake", lake, "--format", "hosts").stdout == ""


@lakes(ARCHIVES)
def test_every_public_table_keeps_its_columns_types_and_rows(lake):
    assert broken_promises(lake, stored_tables()) == set()
    with ranklake.connect(lake) as views:
        for name, written in written_tables(lake).items():
            columns = ", ".join(f'"{column}"' for column in written.columns)
            read = views.sql(f'SELECT {columns} FROM "{name}" ORDER BY ALL')
            assert list(map(str, read.types)) == list(map(str, written.types)), name
            assert read.fetchall() == written.order("ALL").fetchall(), name
        slow = views.sql("SELECT run, rank FROM slow_ranks WHERE is_slow AND run IN ('healthy', 'slow')")
        assert slow.fetchall() == [("slow", SLOW_RANK)]


@lakes(FULLEST)
def test_the_guard_has_rows_in_every_table_and_sees_a_lost_table_or_a_retyped_column(lake):
    assert all(table.limit(1).fetchall() for table in written_tables(lake).values())
    tables = dict(stored_tables())
    del tables["kernel_totals"]
    retyped = [
        replace(each, type="DOUBLE") if each.name == "step_ns" else each for each in tables["runs"].columns
    ]
    tables["runs"] = replace(tables["runs"], columns=tuple(retyped))
    assert {("kernel_totals", "calls", "BIGINT"), ("runs", "step_ns", "BIGINT")} < broken_promises(
        lake, tables
    )


@lakes(FULLEST)
def test_its_runs_are_reported_explained_and_compared(cli, lake, tmp_path):
    assert cli("report", "slow", "--lake", lake, "--out", tmp_path / "out").returncode == 0
    assert f"Rank {SLOW_RANK}" in (tmp_path / "out/report.md").read_text()
    assert cli("report", "rare", "--lake", lake).returncode == 0
    assert "slow_device" in cli("explain", "slow", "--rank", SLOW_RANK, "--lake", lake).stdout
    compared = cli("compare", "slow", "healthy", "--lake", lake, "--format", "json")
    assert json.loads(compared.stdout)["verdict"] == "regressed"
    assert cli("history", "--lake", lake).returncode == 0


@lakes(FULLEST)
def test_a_new_run_joins_it_and_meets_its_pinned_baseline(lake, tmp_path):
    simulate(RUNS["slow"], tmp_path / "tonight")
    run = analysed(tmp_path / "tonight", lake, job="nightly")
    assert run.rows("SELECT baseline, verdict FROM comparisons") == [("healthy", "regressed")]


@lakes(FULLEST)
def test_its_runs_are_analysed_again_when_their_sources_are_gone(lake):
    tables = (
        "kernels",
        "host_events",
        "counters",
        "op_stats",
        "kernel_totals",
        "kernel_profiles",
        "step_time",
    )
    written = written_tables(lake)
    before = {name: written[name].order("ALL").fetchall() for name in tables}
    columns = {name: ", ".join(f'"{each}"' for each in written[name].columns) for name in tables}
    for run in ("slow", "rare"):
        analysed(f"memory://jobs/{run}", lake)
    for name in tables:
        assert rows(lake, f"SELECT {columns[name]} FROM {name} ORDER BY ALL") == before[name], name
    assert rows(lake, "SELECT rank FROM slow_ranks WHERE is_slow AND run = 'slow'") == [(SLOW_RANK,)]
    assert (lake / "_manifests/run=rare/000002.json").exists()
    assert_glob_equals_views(lake)
