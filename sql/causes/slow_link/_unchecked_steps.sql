-- The communication of the counted steps whose route was not checked. One row per rank, step and reason.
-- reads: collectives, step_time, _comm_exposures, collective_waits, matched_collectives, groups, runs
-- reads: _transfer_checks
-- split by rank: collectives, _comm_exposures, collective_waits
WITH counted AS (
    SELECT rank, step, exposed_comm_ns, count(*) OVER (PARTITION BY rank) AS steps
    FROM (
        FROM step_time WHERE step_ns IS NOT NULL
        QUALIFY rank() OVER (PARTITION BY rank ORDER BY is_whole DESC, is_intact DESC) = 1
    )
),
measured AS (
    SELECT group_id FROM _transfer_checks WHERE basis = 'measured' GROUP BY ALL
    HAVING share_where(state = 'checked', usual_ns) >= 0.9
),
matches AS (
    SELECT
        rank, event_id, max(transfer_ns) AS transfer_ns,
        max(coalesce(state, if(is_complete, 'no_sizes', 'unmatched_transfers'))) AS state
    FROM collective_waits
    INNER JOIN matched_collectives USING (match_id)
    LEFT JOIN (SELECT match_id, state FROM _transfer_checks) USING (match_id)
    WHERE transfer_ns IS NOT NULL
    GROUP BY rank, event_id
),
events AS (
    SELECT
        rank, step, steps, exposed_comm_ns,
        if(group_id IS NULL, 'no_groups', coalesce(state, 'unmatched_transfers')) AS reason_code,
        -- Unmatched, the quickest call of a size waited least.
        coalesce(transfer_ns, CASE
            WHEN in_bytes > 0 THEN min(duration_ns) OVER (PARTITION BY rank, group_id, op, in_bytes)
            ELSE duration_ns
        END) AS moving_ns,
        least(exposed_ns, moving_ns) AS unchecked_ns
    FROM collectives
    INNER JOIN counted USING (rank, step)
    LEFT JOIN _comm_exposures USING (rank, event_id)
    LEFT JOIN matches USING (rank, event_id)
    LEFT JOIN groups USING (group_id)
    ANTI JOIN measured USING (group_id)
    WHERE state IS DISTINCT FROM 'checked' AND NOT is_leftover
        AND coalesce(size, group_size, (SELECT world_size FROM runs), 2) > 1
)
SELECT
    rank, step, steps, exposed_comm_ns, reason_code,
    sum(moving_ns) AS moving_ns,
    sum(unchecked_ns) AS unchecked_ns,
    sum(moving_ns - unchecked_ns) AS hidden_ns
FROM events
GROUP BY rank, step, steps, exposed_comm_ns, reason_code
