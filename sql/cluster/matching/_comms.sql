-- The communications of the steps under analysis. Where the profiler names no group, the collectives
-- of a stage are taken to share one, until their times say otherwise. A ring whose peers it does not name
-- counts as one exchange among all members. NCCL names an all-to-all like a send, but a job of one stage
-- sends no messages.
-- reads: collectives, step_time, ranks, groups, _messages, _ring_messages, _ring_groups, _inferred_meetings
-- split by group_id, step: collectives
WITH events AS (
    SELECT collectives.* REPLACE (CASE
        WHEN group_id IS NOT NULL THEN op
        WHEN has_direction OR ring.role = 'cp' THEN 'exchange'
        WHEN NOT has_direction THEN 'all_to_all'
        WHEN op = 'send_recv' AND (SELECT max(stage) = 0 AND count(stage) > 1 FROM ranks)
            AND NOT EXISTS (FROM _messages WHERE is_send IS NOT NULL) THEN 'all_to_all'
        ELSE op
    END AS op), if(group_id IS NULL, ring, NULL) AS ring
    FROM collectives
    LEFT JOIN _ring_messages USING (rank, event_id)
    LEFT JOIN _ring_groups USING (rank, has_direction)
    -- The receive stands for the exchange.
    WHERE NOT (group_id IS NULL AND has_direction IS NOT NULL AND collectives.op = 'send')
)
SELECT
    rank,
    stage,
    step,
    event_id,
    coalesce(inferred.op, events.op, 'unknown') AS op,
    group_id,
    coalesce(group_id, inferred.meeting, 'assumed for group ' || ring.id, CASE
        WHEN NOT is_p2p(events.op) AND events.op IS DISTINCT FROM 'one_sided'
            THEN 'assumed for stage ' || stage
    END) AS meeting,
    coalesce(groups.size, group_size, inferred.size, ring.size) AS size,
    sequence,
    greatest(in_bytes, out_bytes) AS bytes,
    start_ns,
    start_ns + duration_ns AS end_ns
FROM events
SEMI JOIN step_time USING (rank, step)
INNER JOIN ranks USING (rank)
LEFT JOIN groups USING (group_id)
LEFT JOIN _inferred_meetings AS inferred USING (rank, event_id)
WHERE NOT is_leftover
