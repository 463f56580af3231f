-- How far a rank's clock is ahead of another's, from the ends of their matched communications.
-- One row per pair and step, and one with no step for all steps together.
-- reads: _match_ends
-- split by rank: _match_ends
WITH medians AS (
    SELECT
        step,
        rank,
        other_rank,
        doubt_ns,
        quantile_disc(ahead_ns, 0.5) AS ahead_ns,
        quantile_cont(ends.ahead_ns, 0.9) - quantile_cont(ends.ahead_ns, 0.1) AS spread_ns,
        count(*) AS samples,
        -- No receive ends before its send, and one that waited for it ends with it.
        min(ends.ahead_ns) FILTER (op = 'recv') AS at_most_ns,
        max(ends.ahead_ns) FILTER (op = 'send') AS at_least_ns,
        -- A batch also waits for its other peers, but cannot end until a transfer after this one's start.
        min(least(duration_ns, other_duration_ns)) FILTER (is_batch) AS transfer_ns,
        max(ends.ahead_ns - duration_ns) FILTER (is_batch) + transfer_ns AS low_ns,
        min(ends.ahead_ns + other_duration_ns) FILTER (is_batch) - transfer_ns AS high_ns
    FROM _match_ends AS ends
    GROUP BY GROUPING SETS ((step, rank, other_rank, doubt_ns), (rank, other_rank, doubt_ns))
),
-- A buffered send ends long before a late receive, which drags the median. The two bounds still meet.
links AS (
    SELECT * REPLACE (
        CASE
            WHEN is_buffered THEN (at_most_ns + at_least_ns) // 2
            WHEN low_ns <= high_ns + doubt_ns THEN least(greatest(ahead_ns, low_ns), high_ns)
            ELSE ahead_ns
        END AS ahead_ns,
        if(is_buffered, abs(at_most_ns - at_least_ns), spread_ns) AS spread_ns
    )
    FROM (SELECT *, 10 * abs(at_most_ns - at_least_ns) < spread_ns AS is_buffered FROM medians)
)
-- A step's few samples cannot show their own spread, so that of all steps counts too.
SELECT
    step,
    rank,
    other_rank,
    ahead_ns,
    CASE
        WHEN step IS NULL THEN 1e9 + spread_ns + doubt_ns
        ELSE spread_ns + (doubt_ns + max(spread_ns) FILTER (step IS NULL) OVER pair) / samples
    END AS cost
FROM links
WINDOW pair AS (PARTITION BY rank, other_rank, doubt_ns)
