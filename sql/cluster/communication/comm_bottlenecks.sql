-- Why the last rank to enter a collective came late. It is compared with the first to enter, since the two
-- were last in sync. One row per late rank, group, operation and side.
-- reads: matched_collectives, collective_waits, collectives, _arrivals, step_time
-- reads: _counted_steps, _timed_steps
-- order: wait_ns DESC, rank, group_id, op, side
-- rank      INTEGER NOT NULL  The rank that came last. In a healthy job each does now and then.
-- group_id  VARCHAR           As in matched_collectives.
-- op        VARCHAR NOT NULL  The operation. Sends, receives and broadcasts are left out.
-- side      VARCHAR           Where it lost half or more of the wait: host, with its device idle; device, in
--                             compute or copies; or comm, in other communication. NULL if not known.
-- calls     DOUBLE NOT NULL   Such calls per step.
-- wait_ns   BIGINT NOT NULL   The first rank's wait in them per step, whether or not compute hid it.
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
),
steps AS (SELECT rank, step, count(*) OVER (PARTITION BY rank) AS steps FROM _counted_steps)
SELECT
    rank,
    group_id,
    op,
    CASE
        -- The parts miss the wait if the two were not in sync to begin with, as in a capture's first step.
        WHEN 2 * abs(host_ns + device_ns + comm_ns - max_wait_ns) > max_wait_ns THEN NULL
        WHEN 2 * greatest(host_ns, device_ns, comm_ns) < max_wait_ns THEN NULL
        WHEN host_ns >= greatest(device_ns, comm_ns) THEN 'host'
        WHEN device_ns >= comm_ns THEN 'device'
        WHEN comm_ns IS NOT NULL THEN 'comm'
    END AS side,
    count(*) / min(steps) AS calls,
    sum(max_wait_ns) / min(steps) AS wait_ns
FROM late
INNER JOIN spent USING (match_id)
INNER JOIN steps ON last_rank = rank AND late.step = steps.step
GROUP BY rank, group_id, op, side
