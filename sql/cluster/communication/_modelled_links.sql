-- Reductions and gathers as a ring, in which each member sends to the next.
-- reads: collectives, step_time, groups, group_members, collective_waits, matched_collectives
-- split by rank: collectives, collective_waits
WITH calls AS (
    SELECT
        rank, collectives.step, collectives.group_id,
        -- The whole buffer: a gather's output, a scatter's input.
        CASE collectives.op
            WHEN 'all_reduce' THEN 2 * in_bytes
            WHEN 'all_gather' THEN greatest(out_bytes, in_bytes * size)
            WHEN 'reduce_scatter' THEN greatest(in_bytes, out_bytes * size)
        END * (size - 1) // size AS bytes,
        CASE WHEN is_complete THEN transfer_ns END AS transit_ns
    FROM collectives
    SEMI JOIN step_time USING (rank, step)
    INNER JOIN (SELECT group_id, size FROM groups WHERE size > 1 AND members IS NOT NULL) USING (group_id)
    LEFT JOIN (SELECT rank, event_id, match_id FROM collective_waits) USING (rank, event_id)
    LEFT JOIN matched_collectives USING (match_id)
    WHERE collectives.op IN ('all_reduce', 'all_gather', 'reduce_scatter')
),
ring AS (
    SELECT group_id, rank, coalesce(lead(rank) OVER members, first_value(rank) OVER members) AS dst_rank
    FROM group_members
    WHERE member_index IS NOT NULL
    WINDOW members AS (PARTITION BY group_id ORDER BY member_index)
)
SELECT
    step, group_id,
    rank AS src_rank,
    dst_rank,
    sum_of_all(bytes) AS bytes,
    sum_of_all(transit_ns) AS transit_ns
FROM calls
INNER JOIN ring USING (group_id, rank)
GROUP BY ALL
