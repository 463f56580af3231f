-- The compute between two communications, at a healthy device's speed and with nothing beside it.
-- One row per rank, step and segment.
-- reads: _aligned_operations, _slowness, _dispatches, ranks, step_time, _overlap_cost
-- split by rank: _operations
SELECT
    rank, stage, step, segment,
    bool_or(has_experts OR dispatches.segment IS NOT NULL) AS has_experts,
    sum(busy_ns * (1 - coalesce((FROM _overlap_cost) * overlap, 0))) / min(slowness) AS work_ns
FROM _aligned_operations
INNER JOIN ranks USING (rank)
SEMI JOIN (FROM step_time WHERE is_intact) USING (rank, step)
INNER JOIN _slowness USING (rank, step)
LEFT JOIN (SELECT DISTINCT rank, step, unnest(segments) AS segment FROM _dispatches WHERE is_uneven)
    AS dispatches USING (rank, step, segment)
WHERE busy_ns > 0 AND stage IS NOT NULL
GROUP BY rank, stage, step, segment
