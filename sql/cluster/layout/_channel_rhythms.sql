-- How a rank's messages alternate with its compute. One row per channel and rank.
-- reads: _channel_messages, _operations
-- split by rank: _operations, _channel_messages
WITH judged AS (FROM _channel_messages WHERE step IS NOT NULL),
compute AS MATERIALIZED (
    SELECT rank, step, segment, sum(busy_ns) AS busy_ns
    FROM _operations
    WHERE event_id IS NULL AND rank IN (SELECT rank FROM _channel_messages)
    GROUP BY ALL
),
places AS (
    SELECT
        judged.*,
        coalesce(so_far_ns, 0) AS computed_ns,
        row_number() OVER (
            PARTITION BY channel, judged.rank, judged.step, is_send ORDER BY judged.segment, start_ns
        ) AS nth
    FROM judged
    ASOF LEFT JOIN (
        SELECT *, sum(busy_ns) OVER (PARTITION BY rank, step ORDER BY segment) AS so_far_ns FROM compute
    ) AS before ON judged.rank = before.rank AND judged.step = before.step AND judged.segment > before.segment
),
pairs AS (
    SELECT
        channel, rank, step,
        count(*) = 2 AND min(computed_ns) = max(computed_ns)
            AND (min(event_id) = max(event_id) OR count(segment) = 2) AS is_together
    FROM places
    WHERE is_send IS NOT NULL
    GROUP BY channel, rank, step, nth
),
paired AS (
    -- A rank's best step counts: one lost event shifts the pairs after it.
    SELECT channel, rank, max(share) AS paired_share
    FROM (SELECT channel, rank, avg(is_together::INTEGER) AS share FROM pairs GROUP BY channel, rank, step)
    GROUP BY channel, rank
),
openings AS (
    SELECT channel, rank, max(events) AS events,
        arg_max(ratio(computed_ns, busy_ns), (events, step)) AS opening_share
    FROM (
        SELECT channel, rank, step, count(DISTINCT event_id) AS events, min(computed_ns) AS computed_ns
        FROM places
        GROUP BY ALL
    )
    INNER JOIN (SELECT rank, step, sum(busy_ns) AS busy_ns FROM compute GROUP BY ALL) USING (rank, step)
    GROUP BY channel, rank
)
FROM paired FULL JOIN openings USING (channel, rank)
