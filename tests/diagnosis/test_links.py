"""Slow links, on given transfers. A step lasts 100 ms, and a host has four ranks."""

import pytest

from ranklake.sql.cause_folders import load_causes
from ranklake.tasks.analysis.diagnose.wording import word
from ranklake.tasks.simulator import Fault, Job, simulate
from tests.diagnosis.diagnosed import diagnosed
from tests.diagnosis.given import Given

MS, GB = 10**6, 10**9
EVIDENCE = [
    "_route_ends",
    "_peer_paces",
    "_steady_paces",
    "_rated_speeds",
    "_route_times",
    "_link_evidence",
    "link_speeds",
]


def transfers(routes, fabric=None, vendor="nvidia", tables=None, compute_ns=50, **columns):
    """`routes` gives the members of each group, and the milliseconds in which they move 1 GB in each step."""
    tables = (tables or Given()).given("runs", step_ns=100 * MS, world_size=16)
    hosts = [f"host{rank // 4}" for rank in range(16)]
    tables.given("ranks", rank=list(range(16)), host=hosts, host_id=hosts, vendor=vendor)
    split = {"step_ns": 100 * MS, "compute_ns": compute_ns, "exposed_comm_ns": 60 * MS}
    tables.given("step_time", rank=0, step=[0, 1, 2, 3], is_whole=[False, True, True, True], **split)
    if fabric:
        tables.given("device_peaks", quantity="link_bytes_per_s", low=fabric * GB, chips=[["chip"]])
    members = [(str(route), rank) for route in routes for rank in route]
    tables.given("group_members", group_id=[each[0] for each in members], rank=[each[1] for each in members])
    rows = [(route, step, time) for route, times in routes.items() for step, time in enumerate(times)]
    spans = [len({rank // 4 for rank in route}) for route, _, _ in rows]
    samples = {
        "basis": "transfers",
        "op": "all_reduce",
        "bytes": GB,
        "moved_bytes": GB,
        "group_id": [str(route) for route, _, _ in rows],
        "step": [step for _, step, _ in rows],
        "match_id": list(range(len(rows))),
        "members": [len(route) for route, _, _ in rows],
        "hosts": spans,
        "kind": [f"{len(row[0])} on {span}" for row, span in zip(rows, spans, strict=True)],
        "time_ns": [round(time * MS) for _, _, time in rows],
    }
    return tables.given("_route_samples", **samples | columns).build(*EVIDENCE)


def verdict(tables, route=(0, 4)):
    found = {row[0]: row[1:] for row in tables.rows("link_speeds", "group_id, reason_code, is_slow")}
    return found.get(str(route))


def pairs(own, others=(10, 10, 10, 10)):
    return {(0, 4): own, (9, 13): others, (10, 14): others}


@pytest.mark.parametrize(
    ("routes", "expected"),
    [
        (pairs([20] * 4), ("slower_than_others", True)),
        (pairs([12] * 4), ("under_ratio", False)),
        (pairs([16, 16, 11, 11]), ("slow_in_few_transfers", False)),
        (pairs([1.6] * 4, [0.8] * 4), ("small_excess", False)),
        (pairs([10, 40, 10, 40]), ("slow_in_some_steps", True)),
        ({(0, 4): [10, 40, 10, 10]}, ("slow_in_some_steps", True)),
        # The first step alone, a step that is slow on all hosts, and one quick step prove nothing.
        (pairs([40, 10, 10, 10]), ("under_ratio", False)),
        (pairs([10, 40, 10, 10], [10, 40, 10, 10]), ("under_ratio", False)),
        ({(0, 4): [20, 10, 20, 20]}, None),
    ],
)
def test_a_link_against_its_peers_and_its_own_steps(routes, expected):
    assert verdict(transfers(routes)) == expected


@pytest.mark.parametrize(
    ("options", "is_found"),
    [
        ({"bytes": None}, True),
        ({"bytes": None, "compute_ns": [50, 100, 50, 50]}, False),
        ({"bytes": None, "op": "all_to_all"}, False),
        ({"compute_ns": [50, 100, 50, 50]}, True),
        ({"vendor": "cpu"}, False),
    ],
)
def test_steps_are_compared_only_where_their_transfers_are_alike(options, is_found):
    assert bool(verdict(transfers({(0, 4): [10, 40, 10, 10]}, **options))) == is_found


def test_a_link_that_is_slow_in_some_steps_loses_time_only_in_those():
    tables = transfers(pairs([10, 40, 10, 30])).build("_repaired_times")
    assert tables.rows("_link_losses") == [(1, 30 * MS), (3, 20 * MS)]
    assert tables.rows("link_speeds", "slow_steps, time_ratio, excess_ns")[0] == ([1, 3], 3.5, 12.5 * MS)


def test_the_time_that_a_link_loses_is_no_spike():
    def spikes(**losses):
        tables = Given().given("step_time", rank=0, step=[0, 1, 2], step_ns=[100, 140, 100], is_whole=True)
        tables.given("_slowness", rank=0, step=[0, 1, 2], slowness=1)
        tables.connection.execute("UPDATE step_time SET compute_ns = 50")
        return tables.given("_link_losses", **losses).rows("step_spikes", "step")

    assert (spikes(step=1, lost_ns=40), spikes(step=2, lost_ns=40)) == ([], [(1,)])


def test_a_slow_device_explains_transfers_that_are_as_slow():
    tables = Given().given("_slowness", rank=4, step=1, slowness=2)
    assert verdict(transfers(pairs([20] * 4), tables=tables)) == ("member_is_slow", False)


@pytest.mark.parametrize(("size", "reason"), [(None, "members_have_more_work"), (GB, "slower_than_others")])
def test_without_sizes_more_compute_explains_longer_transfers(size, reason):
    tables = transfers(pairs([20] * 4), bytes=size, moved_bytes=size)
    tables.connection.execute("DROP TABLE step_time; DROP TABLE _link_evidence; DROP TABLE link_speeds")
    tables.given("step_time", rank=[0, 9, 10], step=1, compute_ns=[90, 50, 50])
    assert verdict(tables.build("_link_evidence", "link_speeds"))[0] == reason


@pytest.mark.parametrize(
    ("measured", "reason"), [(1.05, "vendor_links_are_fast"), (1.2, "slower_than_others")]
)
def test_the_vendors_own_times_overrule_a_groups_transfers(measured, reason):
    figures = {"group_id": "g", "samples": 1, "slow_share": 1, "expected_excess_ns": 9, "least_excess_ns": 1}
    tables = Given().given(
        "_link_evidence", basis=["measured", "transfers"], expected_ratio=[measured, 2], **figures
    )
    assert tables.rows("link_speeds", "basis, reason_code")[1] == ("transfers", reason)


def test_measured_links_are_compared_with_those_of_their_transport():
    ends = {"src_rank": [0, 1, 2, 3, 4], "dst_rank": [1, 2, 3, 4, 5]}
    times = {"transport": ["HCCS"] * 3 + ["RDMA"] * 2, "transit_ns": [100, 100, 200, 800, 800]}
    tables = Given().given(
        "_measured_links", step=1, group_id="g", op="all_reduce", bytes=4096, **ends, **times
    )
    tables.given("runs", step_ns=1000).build("_route_samples", *EVIDENCE)
    assert [row for row in tables.rows("link_speeds", "is_slow, rank_a, time_ratio") if row[0]] == [
        (True, 2, 2)
    ]


@pytest.mark.parametrize(
    ("time", "expected"), [(20, ("slower_than_baseline", True)), (11, ("under_ratio", False))]
)
def test_a_single_ring_against_the_baseline(time, expected):
    tables = Given().given("_baseline_paces", kind="2 on 2", baseline_pace=10 * MS / GB)
    assert verdict(transfers({(0, 4): [time] * 4}, tables=tables)) == expected


RING, HOST = tuple(range(8)), tuple(range(4))


@pytest.mark.parametrize(
    ("route", "gb_per_s", "fabric", "expected"),
    [
        # Four cards of 25 GB/s leave each host, and even one would do 25.
        (RING, 70, 300, ("near_rating", False)),
        (RING, 20, 300, None),
        (RING, 5, 300, ("far_under_rating", True)),
        (RING, 5, None, None),
        # Four such groups may share one card.
        ((0, 4), 5, 300, None),
        (HOST, 200, 300, ("near_rating", False)),
        (HOST, 60, 300, None),
        (HOST, 10, 300, ("far_under_rating", True)),
    ],
)
def test_a_single_ring_against_the_rating(route, gb_per_s, fabric, expected):
    assert verdict(transfers({route: [1000 / gb_per_s] * 4}, fabric), route) == expected


def finding(slow, quick):
    tables = transfers(dict.fromkeys(slow, [40] * 2) | dict.fromkeys(quick, [10] * 2))
    (suspect,) = (
        tables.build("_slow_routes", "_shared_ends").part("suspects", "slow_link").records("_suspects")
    )
    return suspect["ranks"], word(
        suspect | dict.fromkeys(["hosts", "steps", "no_cost_reason", "replay_error"])
    )[2]


@pytest.mark.parametrize(
    ("slow", "quick", "ranks", "title"),
    [
        ([(0, 4), (4, 8)], [(1, 5), (5, 9), (8, 12)], [4], "Slow links of rank 4 on host1"),
        # Most routes are slow, but no quick one touches their host.
        ([(0, 4), (1, 5), (4, 8), (5, 9)], [(8, 12), (9, 13)], [4, 5], "Slow links of host host1"),
        # Of the two hosts at their ends, one reaches a third at full speed.
        ([(8, 12), (9, 13)], [(0, 4), (4, 8), (5, 9)], [12, 13], "Slow links of host host3"),
        ([(8, 12)], [(0, 4), (4, 8)], [8, 12], "Slow link between ranks 8 and 12"),
        ([(0, 4), (8, 12)], [(1, 5), (9, 13)], [0, 4, 8, 12], "Slow link between ranks 0 and 4, and 1 more"),
        ([(0, 4, 8)], [(1, 5, 9)], [0, 4, 8], "Slow link within the group of ranks 0, 4, 8"),
    ],
)
def test_the_finding_names_what_all_slow_routes_share(slow, quick, ranks, title):
    assert finding(slow, quick) == (ranks, title)


@pytest.mark.parametrize(
    ("routes", "options", "call", "reason"),
    [
        (pairs([10] * 4), {}, {}, None),
        ({RING: [10]}, {"fabric": 300}, {}, None),
        ({RING: [50]}, {"fabric": 300}, {}, "under_rating"),
        ({RING: [50]}, {}, {}, "no_comparable_links"),
        # A fault of either host would slow both alike.
        ({(0, 4): [50], (1, 5): [50]}, {}, {}, "no_comparable_links"),
        (
            {(0, 4): [50], (1, 5): [50]},
            {"hosts": None},
            {},
            "no_comparable_links",
        ),  # as the vendor times them
        ({RING: [50]}, {"bytes": None, "moved_bytes": None}, {}, "no_sizes"),
        ({RING: [50]}, {}, {"group_id": None}, "no_groups"),
        (pairs([10] * 4), {}, {"event_id": 2}, "unmatched_transfers"),
    ],
)
def test_time_in_transfers_that_nothing_can_judge_is_unchecked(routes, options, call, reason):
    tables = transfers(routes, **options)
    tables.connection.execute("DELETE FROM step_time WHERE step > 1; UPDATE step_time SET is_whole = true")
    tables.given(
        "collectives",
        **{"event_id": 1, "group_id": "g"} | call,
        rank=0,
        step=0,
        duration_ns=60 * MS,
        is_leftover=False,
    )
    tables.given("_comm_exposures", rank=0, event_id=[1, 2], exposed_ns=30 * MS)
    tables.given("collective_waits", rank=0, event_id=1, match_id=0)
    tables.given("matched_collectives", match_id=0, is_complete=True, transfer_ns=50 * MS)
    tables.build("_transfer_checks", "_unchecked_steps")
    # One of the two steps has 30 ms of it.
    assert tables.rows("_unchecked_links") == [(15 * MS if reason else 0, reason)]
    assert reason is None or reason in load_causes()["slow_link"].reasons
    assert tables.part("coverage", "slow_link").rows("_cause_coverage", "unchecked_ns") == [
        (15 * MS * bool(reason),)
    ]


def test_a_hidden_transfer_is_unchecked_by_what_it_slows_the_compute_beside_it():
    tables = transfers({RING: [50]}).given("_overlap_cost", overlap_cost=0.12)
    call = {"rank": 0, "event_id": 1}
    tables.given("collectives", **call, group_id="g", step=1, duration_ns=50 * MS, is_leftover=False)
    tables.given("_comm_exposures", **call, exposed_ns=0).build("_transfer_checks", "_unchecked_steps")
    assert tables.rows("_unchecked_links", "unchecked_ns") == [(2 * MS,)]  # 6 ms in one of three steps


def test_a_slow_single_ring_is_found_and_priced_against_its_baseline(tmp_path):
    job = {"dp": 2, "layers": 1, "microbatches": 1, "steps": 3, "shapes": False}
    simulate(Job(**job), tmp_path / "good")
    truth = simulate(Job(**job, faults=(Fault.parse("slow_link:ranks=0+1,factor=2"),)), tmp_path / "slow")
    diagnosed(tmp_path / "good", tmp_path / "lake")
    run = diagnosed(tmp_path / "slow", tmp_path / "lake", baseline="good")
    assert run.rows("SELECT cause, reason_code, cost_ns FROM findings") == [
        ("slow_link", "slower_than_baseline", pytest.approx(truth.faults[0].cost_ns, rel=0.15))
    ]


@pytest.mark.parametrize(
    ("op", "sizes"),
    [
        ("all_gather", {"in_bytes": 100}),
        ("all_gather", {"in_bytes": 100, "out_bytes": 400}),
        ("reduce_scatter", {"out_bytes": 100}),
    ],
)
def test_each_of_four_ranks_moves_three_shards_whichever_size_is_recorded(op, sizes):
    members = {"rank": [0, 1, 2, 3], "event_id": 1}
    tables = Given().given("collectives", **members, **sizes).given("_matches", **members, match_id=1, op=op)
    match = {"match_id": 1, "step": 1, "group_id": "g", "members": 4, "is_complete": True, "transfer_ns": 9}
    tables.given("matched_collectives", **match, op=op, bytes=max(sizes.values()))
    tables.given("ranks", rank=members["rank"]).build("_placements")
    assert tables.rows("_route_samples", "moved_bytes") == [(300,)]
