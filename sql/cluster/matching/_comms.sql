-- The communications of the steps under analysis. Where the profiler names no group, the collectives
-- of a stage are taken to share one, until their times say otherwise. A ring whose peers it does not name
-- counts as one exchange among all members. NCCL names an all-to-all like a send, but a job of one stage
-- sends no messages.
-- reads: collectives, step_time, ranks, groups, group_members, _messages, _ring_messages
-- reads: _inferred_meetings
WITH used AS (SELECT DISTINCT group_id FROM collectives WHERE group_id IS NOT NULL),
-- Materialized, or DuckDB would copy the list of members through the join, once for each of them.
spans AS MATERIALIZED (SELECT group_id, size, role, members[-1] - members[1] AS span FROM groups),
rings AS (
    SELECT
        rank, has_direction,
        arg_min({id: group_id, size: size, role: role}, (role IS NULL, size, group_id)) AS ring
    FROM group_members
    INNER JOIN spans USING (group_id),
        (VALUES (true), (false)) AS kinds (has_direction)
    WHERE size > 1 AND CASE
        -- Tensor groups are made of consecutive ranks.
        WHEN has_direction THEN coalesce(role = 'tp', span = size - 1)
        -- Failing a label, it is the one group that nothing else is seen to use.
        ELSE coalesce(role IN ('cp', 'ep'), group_id NOT IN (FROM used))
    END
    GROUP BY rank, has_direction
    HAVING has_direction OR count(role) > 0 OR count(*) = 1
),
events AS (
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
    LEFT JOIN rings USING (rank, has_direction)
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
