import shutil
import subprocess
import sys

import pytest

from ranklake.tasks.analysis import changes
from ranklake.tasks.storage.folders import Storage
from tests.lake.jobs import (
    analyse,
    assert_glob_equals_views,
    manifest_of,
    rows,
    tables_of,
    write_job,
    write_rank,
)
from tests.lakes import without_diagnosis

pytestmark = pytest.mark.usefixtures("no_report")


def test_an_unchanged_rerun_opens_no_capture_and_still_writes_the_report(reference, lake, tmp_path):
    script = f"""
import sys, ranklake
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
ranklake.analyze({str(reference.job)!r}, {str(lake)!r}, out={str(tmp_path / "out")!r}, direct=True)
captures = [path for path in opened if path.startswith({str(reference.job)!r})]
print(captures, "great_expectations" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "[] False\n"
    assert manifest_of(lake).number == 1
    assert (tmp_path / "out" / "report.html").stat().st_size > 0


def test_only_the_batch_of_a_late_or_changed_rank_is_converted(
    reference, tmp_path, converted, batches_of_two
):
    job, lake = write_job(tmp_path / "job", ranks=[0, 1, 2]), tmp_path / "lake"
    write_rank(job, 0, compute_us=700)
    with without_diagnosis():
        analyse(job, lake)
        assert converted == [[0, 1], [2]]
        write_rank(job, 3)
        analyse(job, lake)
        assert converted[2:] == [[3]]
    write_rank(job, 0)
    analyse(job, lake)
    assert converted[3:] == [[0, 1]]
    assert tables_of(lake) == reference.tables
    (job / "rank3.json").unlink()
    analyse(job, lake, replace=True)
    assert converted[4:] == []
    assert rows(lake, "SELECT DISTINCT rank FROM kernels ORDER BY rank") == [(0,), (1,), (2,)]
    assert_glob_equals_views(lake)


def test_other_options_rebuild_the_summaries_from_the_same_batches(reference, lake, converted):
    analyse(reference.job, lake, warmup=3)
    assert converted == []
    assert rows(lake, "SELECT whole_steps FROM runs") == [(1,)]


def test_a_conversion_setting_converts_again(reference, lake, tmp_path, converted):
    config = tmp_path / "config.toml"
    config.write_text("[kernel_classes.mine]\nkind = 'memory'\npatterns = ['gemm']\n")
    with without_diagnosis():
        analyse(reference.job, lake, config=config)
    assert converted == [[0, 1, 2, 3]]
    assert rows(lake, "SELECT DISTINCT kind FROM kernels WHERE name = 'gemm'") == [("memory",)]


def test_other_code_rebuilds_the_summaries(reference, lake, monkeypatch):
    monkeypatch.setattr(changes, "code_digest", lambda *_: "another release")
    analyse(reference.job, lake)
    assert manifest_of(lake).number == 2


@pytest.mark.slow
def test_a_new_or_changed_baseline_is_compared_again(reference, lake, tmp_path):
    from ranklake.tasks.lake.baselines import pin

    analyse(write_job(tmp_path / "base", compute_us=300), lake)
    pin(Storage.at(lake), "job", "base")
    analyse(reference.job, lake)
    assert rows(lake, "SELECT run, step_change FROM comparisons") == [("job", pytest.approx(1.0))]
    analyse(write_job(tmp_path / "base", compute_us=600), lake)
    analyse(reference.job, lake)
    assert rows(lake, "SELECT run, step_change FROM comparisons") == [("job", pytest.approx(0.25))]


@pytest.mark.slow
def test_summaries_are_rebuilt_without_the_raw_files_until_the_run_is_pruned(tmp_path, cli):
    job, lake = write_job(tmp_path / "job"), tmp_path / "lake"
    with without_diagnosis():
        analyse(job, lake)
    shutil.rmtree(job)
    result = cli("analyze", job, "--lake", lake, "--direct", "--warmup", 2)
    assert result.returncode == 0
    assert "gone or unreadable" in result.stderr
    assert rows(lake, "SELECT whole_steps, step_ns FROM runs") == [(2, 1_000_000)]
    cli("prune", "--lake", lake, "--older-than", 0)
    result = cli("analyze", job, "--lake", lake, "--direct")
    assert result.returncode == 3
    assert "it was pruned" in result.stderr
