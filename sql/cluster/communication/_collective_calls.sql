-- The communications of the counted steps, each with its transfer time and its size by nccl-tests' rules.
-- reads: collectives, _counted_steps, collective_waits, matched_collectives, groups, vendor_transfers
-- split by rank: collectives, collective_waits, vendor_transfers
WITH waits AS (
    -- A batch of sends and receives has a match for each part, and transfers during the longest.
    SELECT rank, event_id, min(wait_ns) AS wait_ns, bool_and(is_complete) AS is_complete
    FROM collective_waits
    INNER JOIN matched_collectives USING (match_id)
    GROUP BY rank, event_id
),
moved AS (SELECT rank, event_id, sum_of_all(bytes) AS moved_bytes FROM vendor_transfers GROUP BY ALL)
SELECT
    rank,
    group_id,
    op,
    duration_ns,
    wait_ns,
    coalesce(is_complete AND wait_ns IS NOT NULL, false) AS is_complete,
    coalesce(groups.size, group_size) AS ranks_in_group,
    buffer_of(op, in_bytes, out_bytes, ranks_in_group, moved_bytes) AS bytes
FROM collectives
SEMI JOIN _counted_steps USING (rank, step)
LEFT JOIN waits USING (rank, event_id)
LEFT JOIN moved USING (rank, event_id)
LEFT JOIN groups USING (group_id)
