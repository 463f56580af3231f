-- Point-to-point messages, with the other end where it is known. One row per message.
-- reads: _messages, _comms, groups, _listed_members, _ring_messages
WITH stated AS (
    SELECT
        rank,
        step,
        event_id,
        group_id,
        is_send,
        peer_index,
        coalesce(peer_rank, listed_rank, both_ranks - rank) AS peer_rank,
        _messages.bytes,
        start_ns,
        end_ns
    FROM _messages
    INNER JOIN _comms USING (rank, event_id)
    LEFT JOIN _listed_members AS listed (group_id, peer_index, listed_rank) USING (group_id, peer_index)
    LEFT JOIN (SELECT group_id, members[1] + members[2] AS both_ranks FROM groups WHERE len(members) = 2)
        USING (group_id)
    WHERE is_p2p(op)
),
batches AS (
    SELECT *, dense_rank() OVER (PARTITION BY rank, step, group_id ORDER BY start_ns, event_id) AS nth
    FROM stated
    SEMI JOIN (FROM _ring_messages WHERE NOT has_direction) USING (rank, event_id)
),
-- Only one end of a link may log it. In a ring, the other end is the peer's batch at the same place.
implied AS (
    SELECT DISTINCT own.* EXCLUDE (peer_index, nth) REPLACE (other.rank AS peer_rank, other.bytes AS bytes)
    FROM batches AS own
    INNER JOIN batches AS other
        ON own.rank = other.peer_rank AND own.step = other.step AND own.group_id = other.group_id
        AND own.nth = other.nth
)
SELECT
    *,
    count(*) OVER (PARTITION BY rank, event_id) AS batch_size,
    row_number() OVER (PARTITION BY rank, step ORDER BY start_ns, event_id) AS nth
FROM (FROM stated UNION ALL BY NAME FROM implied ANTI JOIN stated USING (rank, event_id, peer_rank))
