-- The compute kernels of the compared steps, as in _kernel_sites. Experts are left out, as padding hides
-- how much work they have. Where they are uneven but not recognised, any kernel of unknown size may be theirs.
-- reads: _kernel_sites, op_stats, _compared_steps, collectives, _dispatches
-- split by rank: _kernel_sites, op_stats, collectives
WITH sites AS MATERIALIZED (
    FROM _kernel_sites
    UNION ALL BY NAME
    -- A rank that release 0.1.0 converted, and whose raw files are gone.
    SELECT *, hash(name, operator) AS site
    FROM op_stats
    ANTI JOIN _kernel_sites USING (rank)
    WHERE kind = 'compute' AND NOT is_expert AND total_ns > 0
),
types AS (
    SELECT
        name,
        CASE
            -- What these cost depends on their inputs' values, such as the lengths of packed sequences.
            WHEN regexp_matches(name, '(?i)attention|attn|flash|fmha|sdpa|embedding|sort|expert|moe')
                THEN 'data_dependent'
            WHEN regexp_matches(name, '(?i)gemm|matmul|xmma|nvjet|^Cijk_|conv(?:[^e]|$)|[dw]grad|::(add|b)?mm$')
                THEN 'matmul'
            ELSE 'other'
        END AS kernel_type,
        regexp_matches(name, '(?i)adam|multi_tensor_apply') AS is_optimizers
    FROM (SELECT DISTINCT name FROM sites)
),
reductions AS (
    SELECT rank, step, max(start_ns) AS last_ns
    FROM collectives
    WHERE op IN ('all_reduce', 'reduce_scatter')
    GROUP BY rank, step
)
SELECT
    rank, step, peers, device_name, site, name, kernel_type, input_shapes, blocks, overlap, calls, total_ns,
    min_ns,
    -- Only the time of a kernel that streams through memory grows in step with its size.
    CASE WHEN kernel_type = 'other' THEN size END AS size,
    -- What runs only after the gradients are reduced is the optimizer, whose work no batch changes.
    is_optimizers OR coalesce(min(first_ns) OVER (PARTITION BY rank, step, name, input_shapes) > last_ns, false)
        AS is_update
FROM sites
INNER JOIN (FROM _compared_steps WHERE basis = 'timeline') USING (rank, step)
INNER JOIN types USING (name)
LEFT JOIN reductions USING (rank, step)
WHERE input_shapes IS NOT NULL OR (sites.size IS NOT NULL AND kernel_type = 'other')
    OR rank NOT IN (SELECT rank FROM _dispatches WHERE is_uneven)
