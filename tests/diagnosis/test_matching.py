"""Matching across ranks, on traces whose clocks are seconds apart. Times are microseconds."""

import pytest

from tests.diagnosis.diagnosed import diagnosed
from tests.diagnosis.given import Given
from tests.traces import Trace, write_ranks

SKEW = [0, 3_000_000, -500_000]
GROUPS = [("0", "default_pg", range(4)), ("1", "dp", range(3))]


def trace_of(rank):
    """In each round rank r arrives 1000 r late, and the transfer takes 500. Rank 1 loses one kernel."""
    trace = Trace(rank, 4, GROUPS)
    for step in (1, 2):
        begin = 10**7 + SKEW[rank] + 40_000 * step
        trace.step(step, begin, begin + 40_000)
        for position, group in enumerate("1110"):
            at = begin + 10_000 * position
            trace.kernel(at, at + 5000 + 1000 * rank, f"work{rank}")
            if (rank, step, position) != (1, 2, 0):
                trace.comm(at + 5000 + 1000 * rank, at + 7500, group=group)
    return trace


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matching")
    return diagnosed(write_ranks(folder / "job", map(trace_of, range(3))), folder / "lake")


def test_wait_and_transfer_come_from_durations(run):
    assert run.rows("SELECT DISTINCT transfer_ns, last_rank, max_wait_ns FROM matched_collectives") == [
        (500_000, 2, 2_000_000)
    ]
    assert run.rows("SELECT DISTINCT rank, wait_ns FROM collective_waits ORDER BY rank") == [
        (0, 2_000_000),
        (1, 1_000_000),
        (2, 0),
    ]


def test_a_lost_event_shifts_no_later_match(run):
    query = "SELECT position, members, is_complete FROM matched_collectives"
    query += " WHERE step = 2 AND group_id = '1@0' ORDER BY position"
    assert run.rows(query) == [(0, 2, False), (1, 3, True), (2, 3, True)]
    assert run.value("SELECT matched_share FROM runs") == 1


def test_a_group_with_an_absent_member_is_incomplete(run):
    assert run.rows(
        "SELECT DISTINCT members, is_complete FROM matched_collectives WHERE group_id = '0@0'"
    ) == [(3, False)]


def test_clock_offsets(run):
    rows = run.rows(
        "SELECT DISTINCT rank, reference_rank, offset_ns, error_ns FROM clock_offsets ORDER BY rank"
    )
    assert rows == [(rank, 0, 1000 * skew, 0) for rank, skew in enumerate(SKEW)]


def pipeline(rank, describe):
    """Two stages of two ranks; the second stage runs two kernels to the first's one."""
    trace = Trace(rank, 4).step(1, 0, 1000).kernel(10, 100)
    if rank >= 2:
        trace.kernel(100, 200, "head")
    return trace.comm(200, 300, **describe(rank))


def test_without_groups_stages_come_from_the_kernels_or_the_settings(tmp_path):
    job = write_ranks(tmp_path / "job", [pipeline(rank, lambda rank: {"op": "send"}) for rank in range(4)])
    stages = "SELECT stage, stage_basis FROM ranks ORDER BY rank"
    assert diagnosed(job, tmp_path / "lake").rows(stages) == [(stage, "kernels") for stage in (0, 0, 1, 1)]
    (tmp_path / "settings.toml").write_text("pipeline_stages = 4")
    run = diagnosed(job, tmp_path / "lake", config=tmp_path / "settings.toml")
    assert run.rows(stages) == [(stage, "settings") for stage in range(4)]
    assert run.rows("SELECT DISTINCT is_slow FROM slow_ranks") == [(None,)]


def test_a_batchs_wait_for_its_other_peers_is_no_transfer():
    # In a ring of six, ranks 0 and 3 begin at 900 and 500, and the others at 0. A transfer takes 100.
    start, end = [900, 0, 0, 500, 0, 0], [1000, 1000, 600, 600, 600, 1000]
    ring = list(range(6))
    ranks = [rank for first in ring for rank in (first, (first + 1) % 6)]
    tables = Given().given("raw_offsets", rank=ring, step=1, offset_ns=[7000 * rank for rank in ring])
    tables.given(
        "_matches",
        match_id=[place // 2 for place in range(12)],
        rank=ranks,
        start_ns=[start[rank] + 7000 * rank for rank in ranks],
        end_ns=[end[rank] + 7000 * rank for rank in ranks],
        duration_ns=[end[rank] - start[rank] for rank in ranks],
        event_id=1,
        step=1,
        op="send_recv",
    )
    peers = [(rank + side) % 6 for side in (1, -1) for rank in ring]
    tables.given("_message_peers", rank=ring * 2, event_id=1, peer_rank=peers).given("_job", world_size=6)
    tables.build("_batch_transfers", "_match_totals")
    found = tables.rows("matched_collectives", "transfer_ns, is_complete")
    assert found == [(100, True)] * 6


def test_a_ring_that_logs_only_one_end_of_each_link_gets_the_other():
    batches = {"rank": [0, 1, 2], "event_id": [10, 11, 12]}
    tables = Given().given("_comms", **batches, step=1, group_id="g", op="send_recv")
    tables.given("_messages", **batches, peer_rank=[2, 0, 1])
    tables.given("_ring_messages", **batches, has_direction=False).build("_message_peers")
    assert tables.rows("_message_peers", "event_id, peer_rank") == [
        *[(10, 1), (10, 2), (11, 0), (11, 2), (12, 0), (12, 1)]
    ]


@pytest.mark.parametrize("stages", [[0, 0, 1], [0, 1, 0]])
def test_of_two_ranks_that_finish_together_a_gap_waited_for_the_one_of_its_stage(stages):
    """Rank 0 ends its part at 10 ms, the others at 30, and only then does rank 0 go on."""
    ms, tables = 10**6, Given().given("ranks", rank=[0, 1, 2], stage=stages)
    tables.given("runs", world_size=3, ranks_usable=3).given("groups", group_id=["a", "b"], size=2)
    tables.given("group_members", rank=[0, 1, 2], group_id=["ab"[stage] for stage in stages])
    tables.given(
        "_aligned_operations",
        rank=[0, 1, 2, 0],
        operation=[0, 0, 0, 1],
        aligned_ns=[0, 0, 0, 30 * ms],
        duration_ns=[10 * ms, 30 * ms, 30 * ms, ms],
        idle_ns=[0, 0, 0, 20 * ms],
        follows_long_gap=[False, False, False, True],
        after=[None, None, None, [0]],
        closer=["reduce", "reduce", "reduce", "update"],
        **dict.fromkeys(["step", "reference_rank", "error_ns", "closer_remaining"], 0),
    )
    assert tables.rows("_untraced_waits", "rank, waited_for, wait_ns") == [(0, stages.index(0, 1), 20 * ms)]
