-- Compute time by type of operator, in the mean rank's mean step. One row per type.
-- reads: _compute_stats
-- order: time_ns DESC, type
-- type           VARCHAR NOT NULL  The operator that launched the kernels; without one, the kernel's name.
-- calls          DOUBLE NOT NULL   Kernels per step.
-- time_ns        BIGINT NOT NULL   Their time per step. Two that run at once both count.
-- share          DOUBLE            That over the time of all types.
-- is_dominant    BOOLEAN NOT NULL  It is among the fewest types that make 80% of the time.
-- min_ns         BIGINT NOT NULL   The shortest kernel.
-- max_ns         BIGINT NOT NULL   The longest kernel.
-- heaviest_rank  INTEGER NOT NULL  The rank that spends the most time per step on it.
WITH by_rank AS (
    SELECT
        type,
        rank,
        min(all_steps) AS all_steps,
        sum(calls) AS calls,
        sum(total_ns) AS total_ns,
        sum(total_ns) / min(steps) AS own_ns,
        min(min_ns) AS min_ns,
        max(max_ns) AS max_ns
    FROM _compute_stats
    GROUP BY type, rank
),
types AS (
    SELECT
        type,
        sum(calls) / min(all_steps) AS calls,
        sum(total_ns) AS total_ns,
        sum(total_ns) / min(all_steps) AS time_ns,
        min(min_ns) AS min_ns,
        max(max_ns) AS max_ns,
        arg_max(rank, (own_ns, -rank)) AS heaviest_rank
    FROM by_rank
    GROUP BY type
)
SELECT
    *,
    ratio(total_ns, sum(total_ns) OVER ()) AS share,
    sum(total_ns) OVER (ORDER BY total_ns DESC, type ROWS UNBOUNDED PRECEDING) - total_ns
        < 0.8 * sum(total_ns) OVER () AS is_dominant
FROM types
