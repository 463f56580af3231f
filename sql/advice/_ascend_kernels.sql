-- Ascend's kernels in the mean step, by family. Short ones are left out: their ratios show only start-up.
-- reads: _core_kernels, _advised_steps, _rank_time
-- split by rank: _core_kernels
SELECT
    rank,
    operator,
    input_shapes,
    core_type,
    blocks,
    operator || coalesce(' on ' || regexp_replace(input_shapes, '(,\[\])+\]$', ']')[:80], '') AS label,
    CASE
        WHEN contains(lower(operator), 'attention') THEN 'attention'
        WHEN contains(lower(operator), 'matmul') THEN 'matmul'
        WHEN core_type IN ('AI_VECTOR_CORE', 'MIX_AIV') THEN 'vector'
        ELSE 'other'
    END AS family,
    sum(_core_kernels.calls * weight) AS calls,
    sum(total_ns * weight * wall_time_share) AS time_ns,
    weighted_avg(COLUMNS('_ratio$'), total_ns)
FROM _core_kernels
INNER JOIN (SELECT rank, step, weight FROM _advised_steps) USING (rank, step)
INNER JOIN (SELECT rank, wall_time_share FROM _rank_time) USING (rank)
WHERE total_ns >= _core_kernels.calls * 1e3 * $short_kernel_us
    -- Their time includes waiting for other ranks.
    AND NOT regexp_matches(lower(operator), 'allgather|allreduce|reducescatter|alltoall|distribute')
GROUP BY ALL
