"""A group's list of members, copied for each row, would take gigabytes here."""

import pytest

from ranklake.tasks.lake.engine import open_duckdb
from ranklake.tasks.lake.macros import define_macros
from tests.benchmarks.oversized import CASES, sound
from tests.lakes import analysed
from tests.models import Models
from tests.readers.ascend_files import write_file
from tests.traces import write_ranks

SIZE = 50_000
RANKS = f"(SELECT range::INTEGER AS rank FROM range({SIZE}))"


@pytest.fixture
def models():
    """One group, whose members run from the highest rank down."""
    define_macros(database := open_duckdb(200))
    members = list(reversed(range(SIZE)))
    return Models(database).given("groups", group_id="g", role="dp", size=SIZE, members=[members])


def given(models, **queries):
    for table, query in queries.items():
        models.connection.execute(f"CREATE TABLE {table} AS {query}")
        models.present(table)
    return models


def test_each_rank_is_placed(models):
    given(
        models,
        captures=f"FROM {RANKS}",
        group_members=f"SELECT 'g' AS group_id, rank, {SIZE - 1} - rank AS member_index FROM {RANKS}",
        _rank_stages=f"SELECT rank, 0 AS stage FROM {RANKS}",
        _reductions="SELECT 'g' AS group_id, 'gradients' AS carries",
    )
    assert models.rows("_group_places", "rank, dp_rank") == [(rank, SIZE - 1 - rank) for rank in range(SIZE)]


def test_a_peer_is_found_by_its_index(models):
    given(
        models,
        _messages=f"""SELECT rank, 0 AS event_id, true AS is_send, NULL::INTEGER AS peer_rank,
            rank AS peer_index, 8 AS bytes FROM {RANKS}""",
        _comms=f"""SELECT rank, 0 AS event_id, 1 AS step, 'g' AS group_id, 'send' AS op, 0 AS start_ns,
            1 AS end_ns FROM {RANKS}""",
    )
    peers = models.rows("_message_peers", "rank, peer_rank")
    assert peers == [(rank, SIZE - 1 - rank) for rank in range(SIZE)]


def test_messages_without_a_peer_pair_up_between_neighbours(models):
    """Ranks 1 and 2 end together, 3 and 4 a second later, and so on. The last closes the ring with rank 0."""
    given(
        models,
        _message_peers=f"""SELECT rank, 0 AS event_id, 1 AS step, 'g' AS group_id, rank % 2 = 0 AS is_send,
            NULL::INTEGER AS peer_rank, (1 + (rank + 1) % {SIZE} // 2) * 1e9::BIGINT AS end_ns,
            end_ns - 1 AS start_ns FROM {RANKS}""",
        _confirmed_matches="SELECT 0 AS rank, 0 AS event_id LIMIT 0",
        raw_offsets=f"SELECT rank, 1 AS step, 0 AS reference_rank, 0 AS offset_ns FROM {RANKS}",
        _pipeline_neighbours="SELECT 0 AS rank, 0 AS previous_rank, 0 AS next_rank LIMIT 0",
    )
    pairs = [(0, SIZE - 1), *((rank, rank + 1) for rank in range(1, SIZE - 1, 2))]
    assert models.rows("_messages_by_time", "rank, peer_rank") == pairs


@pytest.mark.parametrize(("threads", "megabytes", "used"), [(64, 750, 4), (64, 18_000, 64), (2, 750, 2)])
def test_duckdb_has_no_more_threads_than_its_memory_can_serve(threads, megabytes, used):
    connection = open_duckdb(megabytes, threads=threads)
    assert connection.execute("SELECT current_setting('threads')").fetchall() == [(used,)]


@pytest.mark.slow
def test_a_trace_that_names_huge_groups_does_not_sink_the_run(tmp_path):
    write_ranks(tmp_path / "job", map(sound, range(2)))
    for path, content in CASES["2,000 groups of 2^18 ranks, by stride"](2).items():
        write_file(tmp_path / "job" / path, content)
    run = analysed(tmp_path / "job", tmp_path / "lake")
    assert run.rows("SELECT rank FROM ranks WHERE status <> 'quarantined' ORDER BY rank") == [
        (0,),
        (1,),
        (2,),
    ]
