"""Each way to the verdict on a host, a link, a stage and a step, from figures given by hand."""

import pytest

from ranklake.sql.cause_folders import load_causes
from tests.diagnosis.given import Given

UNPROFILED_MEMBER = {"_partial_groups": {"rank": 0, "role": "pp"}}
SECOND_SUSPECT = {
    "groups": {"group_id": "g", "role": "pp"},
    "group_members": {"group_id": "g", "rank": [0, 1]},
    "device_speeds": {"rank": 1, "verdict": "slow_device"},
}
QUEUED = {"_queued_stalls": {"rank": 0, "queued_verdict": "device_contention"}}
LOST_COLLECTIVES = {"validation": {"rank": 0, "statistic": "collective_count_gap", "passed": False}}


@pytest.mark.parametrize(
    ("stalled", "columns", "activity", "more", "verdict", "reason"),
    [
        ([1, 0, 0, 0], {}, "other", {}, "normal", "no_lasting_stall"),
        ([1, 1, 0], {}, "other", {}, "unclear", "too_few_steps"),
        ([1, 1, 1, 0], {}, "other", {}, "host_stall", "idles_longer"),
        ([1, 1], {}, "other", {}, "host_stall", "idles_longer"),
        ([1, 1], {"is_obvious": False}, "other", {}, "unclear", "too_few_steps"),
        ([1, 1], {"is_obvious": False}, "gc", {}, "host_stall", "host_work_fills_gaps"),
        ([1, 1, 1], {}, "other", UNPROFILED_MEMBER, "unclear", "may_wait_for_pipeline"),
        ([1, 1, 1], {}, "other", SECOND_SUSPECT, "unclear", "may_wait_for_pipeline"),
        ([1, 1, 1], {}, "launch", UNPROFILED_MEMBER, "host_stall", "idles_longer"),
        ([1, 1, 1], {}, "data_loader", UNPROFILED_MEMBER, "host_stall", "host_work_fills_gaps"),
        ([1, 1, 1], {"basis": "vendor"}, "launch", {}, "unclear", "no_timeline"),
        ([1, 1, 1], {}, "launch", LOST_COLLECTIVES, "unclear", "may_have_lost_events"),
        ([1, 1, 1], {}, "launch", QUEUED, "device_contention", "pauses_with_work_queued"),
        ([1, 1, 1], {}, "other", QUEUED | UNPROFILED_MEMBER, "unclear", "may_wait_for_pipeline"),
        ([1, 1, 1], {}, "other save_checkpoint", {}, "normal", "checkpoints_or_logs"),
        ([1, 1, 1], {}, "other CheckpointFunction", {}, "host_stall", "idles_longer"),
    ],
)
def test_a_host(stalled, columns, activity, more, verdict, reason):
    usual = {"peers": 0, "is_whole": True, "is_obvious": True, "basis": "timeline", "peer_idle_ns": 10}
    tables = Given().given(
        "_stalls", rank=0, is_stalled=list(map(bool, stalled)), idle_ns=90, **usual | columns
    )
    activity, _, event = activity.partition(" ")
    tables.given("_stall_activities", rank=0, activity=activity, host_event=event)
    for table, rows in more.items():
        tables.given(table, **rows)
    assert tables.rows("host_idle", "verdict, reason_code") == [(verdict, reason)]
    assert reason in load_causes()["host_stall"].reasons | load_causes()["device_contention"].reasons


@pytest.mark.parametrize(
    ("path", "share"), [({"gap": 20, "host": 60}, 0.25), ({"gap": 90}, 1), ({"host": 90}, 0), ({}, 1)]
)
def test_the_share_of_a_devices_pauses_that_is_on_the_critical_path(path, share):
    stalls = {"rank": [0, 1], "step": 1, "peers": 0, "is_stalled": [True, False], "excess_ns": [80, 0]}
    tables = Given().given("_stalls", **stalls)
    tables.given("_host_stalls", rank=0, step=1, activity="queued", calls=4, idle_ns=80)
    if path:
        tables.given("_path_parts", rank=0, step=1, kind=list(path), path_ns=list(path.values()))
    assert tables.rows("_queued_stalls", "rank, on_path_share") == [(0, share)]


@pytest.mark.parametrize(
    ("compute_ns", "slowness", "expected"),
    [
        ([100, 120], [1, 1], (True, "computes_longer")),
        ([100, 108], [1, 1], (False, "under_ratio")),
        ([100, 120], [1, 1.2], (False, "under_ratio")),
        ([120], [1], (None, "no_other_stage")),
    ],
)
def test_the_last_stage(compute_ns, slowness, expected):
    ranks = list(range(len(compute_ns)))
    tables = Given().given("_compared_steps", rank=ranks, stage=ranks, step=1, alone_ns=compute_ns)
    tables.given("_slowness", rank=ranks, step=1, slowness=slowness)
    assert tables.rows("stages", "is_heavy, reason_code", "stage")[-1] == expected


@pytest.mark.parametrize(
    ("other_ns", "expected"), [(100, (None, "device_may_be_slow")), (120, (True, "computes_longer"))]
)
def test_a_rank_that_is_left_open_does_not_make_its_stage_heavy(other_ns, expected):
    steps = {"rank": [0, 1, 2, 3], "step": 1}
    tables = Given().given("_compared_steps", **steps, stage=[0, 0, 1, 1], alone_ns=[100, 100, other_ns, 150])
    tables.given("_slowness", **steps, slowness=1).given("device_speeds", rank=3, verdict="unclear")
    assert tables.rows("stages", "is_heavy, reason_code", "stage")[-1] == expected


@pytest.mark.parametrize(("compute_ratio", "imbalance"), [(3, 1), (1, 1.5)])
def test_experts_are_not_hot_on_a_device_that_is_slow_in_that_step(compute_ratio, imbalance):
    steps = {"rank": [0, 1], "step": 1}
    tables = Given().given("ranks", rank=[0, 1]).given("_compared_steps", **steps)
    tables.given("_slowness", **steps, slowness=1)
    tables.given("_step_speeds", **steps, basis="kernels", compute_ratio=[1, compute_ratio])
    tables.given("_expert_calls", **steps, position=0, group_id="ep", duration_ns=[25, 75])
    assert tables.build("_expert_work", "expert_loads").rows("ep_balance", "imbalance") == [(imbalance,)]


def test_more_tokens_in_a_step_do_not_make_even_experts_uneven():
    steps = {"rank": [0, 1], "step": 1}
    tables = Given().given("ranks", rank=[0, 1]).given("_compared_steps", **steps)
    tables.given("_slowness", **steps, slowness=1)
    tables.given("_step_speeds", **steps, basis="kernels", compute_ratio=[1, 1.5])
    tables.given("_expert_calls", **steps, position=0, group_id="ep", duration_ns=50)
    assert tables.build("_expert_work", "expert_loads").rows("ep_balance", "imbalance") == [(1,)]


@pytest.mark.parametrize(
    ("step_ns", "idle_ns", "expected"),
    [
        ([100, 100, 100, 104], None, []),
        ([100, 100, 100, 100, 110], None, []),
        ([100, 100, 100, 100, 110], [0, 0, 0, 0, 10], [(4, [0], "host", "has_culprit")]),
        ([100] * 7 + [110], None, [(7, None, None, "enough_steps")]),
        ([100, 100, 100, 100, 125], None, [(4, None, None, "far_longer")]),
        ([100, 100, 112, 112], None, [(step, None, None, "unsteady_steps") for step in (2, 3)]),
    ],
)
def test_a_spike(step_ns, idle_ns, expected):
    steps = {"rank": 0, "step": list(range(len(step_ns)))}
    tables = Given().given("step_time", **steps, step_ns=step_ns, compute_ns=50, is_whole=True)
    tables.given("_slowness", **steps, slowness=1).given("_step_idle", **steps, idle_ns=idle_ns)
    assert tables.rows("step_spikes", "step, ranks, lost_in, reason_code") == expected


def test_a_spike_that_a_stalled_host_explains_is_that_hosts():
    steps = {"rank": 0, "step": list(range(5))}
    tables = Given().given("step_time", **steps, step_ns=[100] * 4 + [150], compute_ns=50, is_whole=True)
    tables.given("_stalled_hosts", **steps, idle_ns=[20] * 4 + [70], peer_idle_ns=0)
    assert tables.rows("step_spikes") == []


@pytest.mark.parametrize(("loader_ns", "spikes"), [([20] * 4 + [70], []), ([0] * 4 + [50], [(4,)])])
def test_a_spike_of_a_loader_that_is_always_late_is_the_loaders(loader_ns, spikes):
    steps = {"rank": 0, "step": list(range(5))}
    tables = Given().given("step_time", **steps, step_ns=[100] * 4 + [150], compute_ns=50, is_whole=True)
    tables.given("_slowness", **steps, slowness=1)
    tables.given("_host_stalls", **steps, activity="data_loader", idle_ns=loader_ns)
    assert tables.rows("step_spikes", "step") == spikes


@pytest.mark.parametrize(
    ("queued_ns", "peer_ns", "waited_ns", "ranks"),
    [(40, 0, 0, [0]), (20, 0, 0, []), (40, 30, 0, []), (40, 0, 30, [])],
)
def test_a_stall_of_50_is_the_devices_if_work_was_queued_for_most_of_it(queued_ns, peer_ns, waited_ns, ranks):
    both = {"rank": [0, 1], "step": 1}
    tables = Given().given("_stalls", **both, peers=0, is_stalled=[True, False], excess_ns=[50, -50])
    tables.given("_host_stalls", **both, activity="queued", idle_ns=[queued_ns, peer_ns])
    tables.given("_untraced_waits", rank=0, step=1, wait_ns=waited_ns)
    assert tables.rows("_queued_stalls", "rank") == [(rank,) for rank in ranks]
