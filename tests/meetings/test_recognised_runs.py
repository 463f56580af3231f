"""Two tensor groups of two ranks meet after each layer, and all four after each step, in one unknown kernel.
Rank 2 computes 1.3 times as long: 4 layers of 705 us more."""

import shutil

import pytest

from ranklake.tasks.analysis.meetings.recognition import recognise
from ranklake.tasks.ingest.discover.plan import discover
from ranklake.tasks.request import make_request, settings_from
from tests.lakes import Run, analysed, summarised
from tests.meetings.lockstep import UNKNOWN, play, traces
from tests.traces import write_ranks

KINDS = f"SELECT DISTINCT rank, kind FROM kernels WHERE name = '{UNKNOWN}' ORDER BY rank"


@pytest.fixture
def source(tmp_path):
    return write_ranks(tmp_path / "job", traces(play((0, 1), (2, 3), slow=2, closing=UNKNOWN)))


def test_everything_downstream_takes_it_for_communication(cli, source, tmp_path):
    lake, out = tmp_path / "lake", tmp_path / "out"
    said = cli("analyze", source, "--lake", lake, "--out", out, "--direct", "--workers", 1).stderr
    run = Run(lake, "job")
    assert f"taken for communication by behaviour: {UNKNOWN}" in said
    assert "acme::fabric_sum&lt;8&gt;" in (out / "report.html").read_text()
    assert run.rows("SELECT name, ranks, calls FROM recognised_kernels") == [(UNKNOWN, 4, 4 * 6 * 5)]
    split = "SELECT median(compute_ns) / 1e3, median(exposed_comm_ns) / 1e3 FROM step_time WHERE rank = 0"
    assert run.rows(split) == [pytest.approx((4 * 2350, 5 * 300 + 4 * 705), rel=0.01)]
    assert run.rows(
        "SELECT ranks, count(*) FROM (SELECT list(rank ORDER BY rank) AS ranks FROM collective_waits "
        "GROUP BY match_id) GROUP BY ALL ORDER BY ALL"
    ) == [([0, 1], 24), ([0, 1, 2, 3], 6), ([2, 3], 24)]
    assert run.rows("SELECT cause, ranks, cost_ns / 1e3 FROM findings WHERE cause IS NOT NULL") == [
        ("slow_device", [2], pytest.approx(4 * 705, rel=0.05))
    ]

    request = make_request(source, settings_from(None, lake=lake), "job")
    rerun = discover(request, "other settings")
    assert (rerun.batches, recognise(request, rerun, rerun.reused)) == ([], [])

    for rank in (0, 1, 2):  # the one that is left could not tell
        (source / f"trace-{rank}.json").unlink()
    assert summarised(source, lake).rows(KINDS) == [(rank, "comm") for rank in range(4)]


@pytest.mark.slow
def test_a_users_class_wins_and_a_rank_kept_from_then_is_not_compared(source, tmp_path):
    config, lake = tmp_path / "mine.toml", tmp_path / "lake"
    config.write_text("[kernel_classes.mine]\nkind = 'compute'\npatterns = ['acme::']\n")
    run = summarised(source, lake, config=config)
    assert run.rows(KINDS) == [(rank, "compute") for rank in range(4)]
    assert run.rows("FROM recognised_kernels") == []

    shutil.move(source / "trace-0.json", tmp_path)
    run = analysed(source, lake)
    assert run.rows(KINDS) == [(0, "compute"), (1, "comm"), (2, "comm"), (3, "comm")]
    assert run.rows("SELECT rank FROM ranks WHERE reason LIKE '%cannot be compared%'") == [(0,)]
    assert run.rows("SELECT rank, is_slow FROM slow_ranks WHERE rank IN (0, 2) ORDER BY rank") == [
        (0, None),
        (2, True),
    ]
