"""The host call behind each launch id. It is lost if it should have left a device event, and none came."""

from ranklake.tasks.ingest.convert.passes.arrays import NULL, Groups, Rows, at, last_until, place_of
from ranklake.tasks.ingest.convert.passes.by_rank import Tables, rank_pass

# Most of the runtime's calls launch nothing, and a long trace's would not fit in memory.
_CALLS = """
SELECT capture, launch_id, start_ns, * EXCLUDE (capture, launch_id, start_ns)
FROM _launch_calls
WHERE begins_graph OR ends_graph OR launch_id IN (
    SELECT launch_id FROM raw_device UNION ALL SELECT launch_id FROM _launch_calls WHERE expects_kernel
)
"""


@rank_pass(
    makes=["_launches"],
    calls=_CALLS,
    answers="SELECT capture, launch_id FROM raw_device WHERE launch_id IS NOT NULL",
)
def launches(calls: Rows, answers: Rows) -> Tables:
    switches, calls = calls[calls.begins_graph | calls.ends_graph], calls[calls.launch_id != NULL]
    same_id = Groups.of(calls.launch_id)
    first = calls[same_id.firsts].add(
        return_ns=same_id.min(calls.end_ns), is_graph=same_id.max(calls.is_graph)
    )
    has_event = place_of(answers.launch_id, first.launch_id) >= 0
    # While a graph is being recorded, launches run nothing.
    is_recording = at(switches.begins_graph, last_until(switches.start_ns, first.start_ns), False)
    is_lost = ~has_event & same_id.max(calls.expects_kernel) & ~is_recording
    kept = first.add(launch_ns=first.start_ns, is_lost=is_lost)[has_event | is_lost]
    names = (
        "launch_id",
        "launch_ns",
        "return_ns",
        "thread",
        "step",
        "is_lost",
        "is_graph",
        "operator_id",
        "text_id",
    )
    yield "_launches", kept.columns(*names)
