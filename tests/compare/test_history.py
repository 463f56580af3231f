import json
import re
import shutil
from itertools import combinations

import pytest
from pytest import approx

from ranklake.tasks.analysis.compare.runs import compare_runs
from ranklake.tasks.lake import baselines
from ranklake.tasks.queries.history import lake_runs
from ranklake.tasks.queries.render.index import render_index
from ranklake.tasks.simulator import Fault, Job, simulate
from ranklake.tasks.simulator.kernels import NAMES
from ranklake.tasks.storage.folders import Storage
from tests.compare.recombined import Pool
from tests.compare.small_jobs import HOSTILE, TINY, write_job
from tests.lakes import analysed, unreported
from tests.report.test_index import words


@pytest.fixture(scope="module")
def pool(nightly, tmp_path_factory):
    """Adds a slower matmul, with and without a slow device."""
    folder, truths = tmp_path_factory.mktemp("pool"), dict(nightly[1])
    shutil.copytree(nightly[0], folder / "lake")
    for run, faults in {"matmul": (), "both": (Fault.parse("slow_device:ranks=1,factor=1.4"),)}.items():
        job = Job(**TINY, slow_kernel=("matmul_tn", 1.4), faults=faults, seed=len(truths))
        truths[run] = simulate(job, folder / run)
        unreported(folder / run, folder / "lake")
    return Pool(folder / "lake"), truths


@pytest.mark.slow
def test_night_four_is_named_wherever_a_slow_device_falls(pool):
    runs, truths = pool
    healthy = ["night-2026-03-01", "night-2026-03-02", "night-2026-03-01"]
    planted = truths["matmul"].step_ns / truths[healthy[0]].step_ns - 1
    for places in combinations(range(6), 2):
        nights = healthy + ["matmul"] * 3
        for place in places:
            nights[place] = "night-2026-03-04" if place < 3 else "both"
        (found,) = runs.trend(nights).regressions
        assert (found.began, found.step_change) == ("n4", approx(planted, abs=0.02)), places
        assert [each.startswith(NAMES["matmul_tn"].cuda) for each in found.reasons] == [True], places


def test_history_judges_two_runs_as_compare_does(pool, windows):
    for runs, pair in [(pool[0], ("ascend", "matmul")), (Pool(windows), ("short", "long"))]:
        judged, compared = runs.judge(*pair), compare_runs(runs.runs.lake, *pair)
        assert (judged.verdict, judged.change) == (compared.verdict, approx(compared.step_change))
    assert judged.verdict == "not_comparable" and judged.reason in compared.summary


def verdicts(lake):
    rows = re.findall(r"<tr>.*?</tr>", (lake / "_reports/index.html").read_text(), re.DOTALL)
    cells = [[words(f"<main>{cell}") for cell in row.split("</td>")] for row in rows if "verdict" in row]
    return {row[0]: row[3] for row in cells}


@pytest.mark.slow
def test_no_verdict_of_the_index_outlives_a_pin_or_a_new_analysis_of_its_baseline(cli, own_lake, tmp_path):
    render_index(str(own_lake))
    assert verdicts(own_lake) == {
        "before": "no baseline",
        "after": "regressed +49.2% against before",
    }  # 970/650
    assert cli("baseline", "pin", "after", "--lake", own_lake).returncode == 0
    assert verdicts(own_lake) == {"before": "improved -33.0% against after", "after": "pinned baseline"}
    baselines.unpin(Storage.at(own_lake), HOSTILE)
    analysed(write_job(tmp_path / "before", loader=340), own_lake, job=HOSTILE, run="before")
    assert verdicts(own_lake)["after"].startswith("same")  # 650 + 320 = 970


def test_an_index_is_refreshed_without_reading_runs_that_did_not_change(own_lake, monkeypatch):
    render_index(str(own_lake))
    first = verdicts(own_lake)
    with monkeypatch.context() as patched:
        patched.setattr(lake_runs, "open_lake", None)
        render_index(str(own_lake))
    assert verdicts(own_lake) == first
    (cache,) = own_lake.glob("_reports/cache/*")
    cache.write_text("{")
    render_index(str(own_lake))
    assert verdicts(own_lake) == first


def test_the_trend_names_the_night_and_the_host(cli, nightly):
    lake, truths = nightly
    history = json.loads(cli("history", "night", "--lake", lake, "--format", "json").stdout)
    (job,), (host,) = history["jobs"], history["hosts"]
    assert [night["verdict"] for night in job["nights"]] == [None, "same", "regressed", "regressed"]
    assert [night["step_ns"] for night in job["nights"]] == [
        approx(truths[night["run"]].step_ns, rel=0.01) for night in job["nights"]
    ]
    assert job["regressions"] == []  # night 3's slower kernel is gone, and night 4 has a fault
    assert [fault["since"] for fault in job["faults"]] == ["night-2026-03-04"]
    assert (host["host"], host["blamed"]) == (truths["night-2026-03-04"].hosts[3], 1)
    assert [visit["ranks"] for visit in host["visits"] if visit["is_blamed"]] == [[3]]
    assert "Found in night-2026-03-04: Slow device: rank 3" in cli("history", "--lake", lake).stdout


def test_a_host_that_only_waited_is_not_blamed(cli, nightly):
    lake, truths = nightly
    printed = cli("history", "--host", truths["night-2026-03-04"].hosts[0], "--lake", lake).stdout
    assert "blamed in 0 of" in printed and "slow_device" not in printed
