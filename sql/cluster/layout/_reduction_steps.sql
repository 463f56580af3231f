-- When a group's large reductions come, and whether they are of one size. One row per group, rank and step.
-- reads: collectives, _comm_exposures, _operations, _largest_reductions
-- split by rank: _operations, collectives, _comm_exposures
WITH computed AS (
    SELECT
        rank, step, event_id,
        ratio(
            coalesce(sum(busy_ns) OVER (PARTITION BY rank, step ORDER BY operation), 0),
            sum(busy_ns) OVER (PARTITION BY rank, step)
        ) AS progress
    FROM _operations
    QUALIFY event_id IS NOT NULL
),
calls AS (
    SELECT
        group_id, rank, step, op, progress,
        greatest(in_bytes, out_bytes) AS bytes,
        op <> 'all_gather' AND exposed_ns >= 0.95 * duration_ns AS blocks
    FROM collectives
    INNER JOIN _comm_exposures USING (rank, event_id)
    INNER JOIN computed USING (rank, step, event_id)
    INNER JOIN _largest_reductions USING (group_id)
    WHERE op IN ('all_reduce', 'reduce_scatter', 'all_gather')
        AND greatest(in_bytes, out_bytes) >= greatest(1 << 16, largest_bytes / 100)
)
SELECT
    group_id,
    count_if(op <> 'all_gather') AS reductions,
    count(DISTINCT progress) FILTER (blocks) >= greatest(4, reductions / 3)
        AND min(progress) FILTER (blocks) < 0.25 AS is_between_layers,
    min(bytes) = max(bytes) AS is_one_size
FROM calls
GROUP BY group_id, rank, step
HAVING reductions > 0
