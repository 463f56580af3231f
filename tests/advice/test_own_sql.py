import json
import shutil

import duckdb
import pytest

import ranklake
from ranklake.conf.loading import load_settings
from ranklake.tasks.analysis.advice.own_sql import load_own_sql
from tests.lakes import analysed, unreported
from tests.traces import Trace

GOOD = {
    "gemm_time.sql": """\ufeff-- Time in GEMMs, at $cost. One row per rank.
        SELECT rank, sum(duration_ns) AS gemm_ns FROM _gemms GROUP BY rank; -- the end""",
    "_gemms.sql": "FROM Kernels WHERE name = 'gemm' AND name <> '$name'",
    "titles.sql": "-- reads: findings\n-- title  VARCHAR  The title.\nSELECT title FROM findings",
    "_comms.sql": "SELECT count(*) AS scores FROM health",  # ranklake has a working table of this name
    "scored.sql": "-- split by stage: one day\nFROM _comms",
    "rules/long_gemms.sql": """SELECT rank, gemm_ns / 4 AS cost_ns, 'GEMMs are <long>' AS title,
        'Shorten them.' AS action FROM gemm_time WHERE $min_cost_share < 1""",
    "rules/never.sql": "SELECT 'no' AS title FROM ranks WHERE rank > 0",
    "rules/blind.sql": "-- Needs what was not captured.\n-- needs: pipe_ratios\nSELECT 'always' AS title",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("RANKLAKE_ADVISOR__SQL_FOLDER", str(tmp_path / "sql"))
    return (
        Trace().kernel(0, 800).kernel(800, 1000, "norm", launched=1).write(tmp_path / "job/trace.json").parent
    )


def test_summaries_and_rules_land_in_the_lake_and_follow_edits(tmp_path, source, cli):
    folder, lake = write(tmp_path / "sql", GOOD), tmp_path / "lake"
    run = analysed(source, lake)
    assert run.rows("SELECT rule, cause, priority, ranks, cost_ns, action, difficulty FROM findings") == [
        ("long_gemms", None, "P0", [0], 200_000, "Shorten them.", "medium")
    ]
    outcomes = dict(run.rows("SELECT rule, outcome FROM coverage"))
    assert [outcomes[rule] for rule in ("long_gemms", "never", "blind")] == ["found", "fine", "not_checked"]
    assert run.rows("FROM titles") == [("GEMMs are <long>", "job")]

    assert run.rows("FROM scored") == [(1, "job")]

    (folder / "titles.sql").unlink()
    write(folder, {"_gemms.sql": "FROM kernels"})
    unreported(source, lake)
    shutil.rmtree(folder)
    printed = cli("query", "FROM gemm_time", "--lake", lake, "--format", "json")
    assert json.loads(printed.stdout) == [{"rank": 0, "gemm_ns": 1_000_000, "run": "job"}]
    assert ranklake.connect(lake).sql("SELECT gemm_ns FROM gemm_time").fetchall() == [(1_000_000,)]
    assert duckdb.sql(f"SELECT typeof(gemm_ns) FROM '{lake}/gemm_time/*/*.parquet'").fetchall() == [
        ("BIGINT",)
    ]
    assert not list(lake.glob("titles/*/*.parquet"))


def test_a_mistake_is_refused_before_anything_is_written(tmp_path, source, cli):
    write(tmp_path / "sql", {"mine.sql": "SELECT durations FROM kernels"})
    result = cli("analyze", source, "--lake", tmp_path / "lake", "--direct")
    assert result.returncode == 2
    assert "mine.sql" in result.stderr and "durations" in result.stderr
    assert not (tmp_path / "lake").exists()


def test_a_mistake_that_only_the_data_show_names_its_file(tmp_path, source):
    write(tmp_path / "sql", {"rules/mine.sql": "SELECT name::INTEGER AS rank, 'x' AS title FROM kernels"})
    with pytest.raises(ranklake.UsageError, match=r"mine\.sql: Conversion Error"):
        analysed(source, tmp_path / "lake")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.sql": "SELEC 1"}, "syntax error"),
        ({"a.sql": "-- only words"}, "exactly one SELECT"),
        ({"a.sql": "DROP TABLE kernels"}, "has: DROP"),
        ({"a.sql": "SELECT 1 AS x; SELECT 2 AS x"}, "has: SELECT, SELECT"),
        ({"a.sql": "FROM read_csv('hosts.csv')"}, "not files"),
        ({"a.sql": "FROM kernals"}, "kernals"),
        ({"rules/a.sql": "SELECT verdict AS title FROM comparisons"}, "made after the rules"),
        ({"a.sql": "FROM _operations"}, "internal"),
        ({"a.sql": "SELECT $nothing AS x"}, r"\$nothing is no setting"),
        ({"a.sql": "SELECT 1 AS run"}, "cannot be called 'run'"),
        ({"a.sql": "SELECT 1 + 1"}, "with AS"),
        ({"a.sql": "-- x  BIGINT  Missing.\nSELECT 1 AS y"}, '"x"'),
        ({"a.sql": "-- order: z\nSELECT 1 AS y"}, '"z"'),
        ({"a.sql": "-- reads: ranks\n-- rank INTEGER\nFROM ranks"}, "header line"),
        ({"a.sql": "SELECT 'é' AS x".encode("utf-16")}, "UTF-8"),
        ({"a.sql": "FROM b", "b.sql": "FROM a"}, "read each other"),
        ({"a.sql": "SELECT 1 AS x", "rules/a.sql": "SELECT 'x' AS title"}, "same name"),
        ({"kernels.sql": "SELECT 1 AS x"}, "uses the name"),
        ({"rules/slow_device.sql": "SELECT 'x' AS title"}, "uses the name"),
        ({"rules/host_bound.sql": "SELECT 'x' AS title"}, "uses the name"),
        ({"My Table.sql": "SELECT 1 AS x"}, "lower-case"),
        ({"old/a.sql": "SELECT 1 AS x"}, "top of the folder"),
        ({"rules/a.sql": "SELECT 1 AS x"}, "needs a column title"),
        ({"rules/a.sql": "SELECT 'x' AS title, 'much' AS cost_ns"}, "must be a number"),
        ({"rules/a.sql": "SELECT 'x' AS title, [1] AS ranks"}, "one row per rank"),
        ({"rules/a.sql": "-- needs: luck\nSELECT 'x' AS title"}, "takes one of"),
        ({"b.sql": "FROM findings", "rules/a.sql": "SELECT title FROM b"}, "made after the rules"),
    ],
)
def test_an_error_names_the_file_and_the_cause(tmp_path, files, cause):
    settings = load_settings(advisor={"sql_folder": str(write(tmp_path, files))})
    with pytest.raises(ranklake.UsageError, match=rf"(?s)\.sql: .*{cause}"):
        load_own_sql(settings)


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(ranklake.UsageError, match="names no folder"):
        load_own_sql(load_settings(advisor={"sql_folder": str(tmp_path / "gone")}))
