-- The calls that a rank was the last to enter, by where it had lost the time.
-- One row per rank, step, group, operation and side.
-- reads: matched_collectives, collective_waits, collectives, _arrivals, step_time, _timed_steps
-- split by group_id, step: collectives, matched_collectives
WITH members AS MATERIALIZED (
    SELECT
        match_id,
        rank,
        wait_ns,
        collectives.start_ns - step_time.start_ns AS entry_ns,
        duration_ns,
        arrivals.compute_ns,
        arrivals.idle_ns,
        is_blocking
    FROM collective_waits
    INNER JOIN collectives USING (rank, step, event_id)
    INNER JOIN step_time USING (rank, step)
    LEFT JOIN (FROM _arrivals SEMI JOIN _timed_steps USING (rank)) AS arrivals USING (rank, event_id)
    WHERE synchronises(op)
),
meetings AS (
    SELECT
        match_id,
        -- One number, as a key of two would be kept as text, which DuckDB cannot spill.
        arg_max(rank, wait_ns::HUGEINT * (1 << 24) - rank) AS first_rank,
        arg_min(entry_ns, rank) AS entry_ns,
        min(rank) AS lowest_rank,
        bool_and(is_blocking) AS is_blocking
    FROM members
    GROUP BY match_id
),
-- Under compute, a collective does not sync its members: a late rank stays late.
late AS MATERIALIZED (
    SELECT
        *,
        last_value(CASE WHEN is_blocking THEN match_id END IGNORE NULLS) OVER (
            PARTITION BY step, group_id, lowest_rank ORDER BY entry_ns
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS level_id
    FROM matched_collectives
    INNER JOIN meetings USING (match_id)
    QUALIFY max_wait_ns > 0
),
spent AS (
    SELECT
        pair.match_id,
        sum_of_all(sign * (own.idle_ns - coalesce(level.idle_ns, 0))) AS host_ns,
        sum_of_all(sign * (own.compute_ns - coalesce(level.compute_ns, 0))) AS device_ns,
        sum(sign * (own.entry_ns - coalesce(level.entry_ns + level.duration_ns, 0))) - host_ns - device_ns
            AS comm_ns
    FROM (
        SELECT match_id, level_id, unnest([last_rank, first_rank]) AS rank, unnest([1, -1]) AS sign FROM late
    ) AS pair
    INNER JOIN members AS own USING (match_id, rank)
    LEFT JOIN members AS level ON level_id = level.match_id AND pair.rank = level.rank
    GROUP BY pair.match_id
)
SELECT
    last_rank AS rank, step, group_id, op,
    CASE
        -- The parts miss the wait if the two were not in sync to begin with, as in a capture's first step.
        WHEN 2 * abs(host_ns + device_ns + comm_ns - max_wait_ns) > max_wait_ns THEN NULL
        WHEN 2 * greatest(host_ns, device_ns, comm_ns) < max_wait_ns THEN NULL
        WHEN host_ns >= greatest(device_ns, comm_ns) THEN 'host'
        WHEN device_ns >= comm_ns THEN 'device'
        WHEN comm_ns IS NOT NULL THEN 'comm'
    END AS side,
    count(*) AS calls,
    sum(max_wait_ns) AS wait_ns
FROM late
INNER JOIN spent USING (match_id)
GROUP BY last_rank, step, group_id, op, side
