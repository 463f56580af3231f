-- The expert computations of the compared steps, each with its rank's expert group and pace.
-- reads: _expert_calls, _dispatches, groups, group_members, ranks, _compared_steps, _slowness, _step_speeds
-- split by rank: _expert_calls, _dispatches
WITH declared AS (
    SELECT rank, arg_min(group_id, (role_basis <> 'label', size, group_id)) AS group_id
    FROM group_members
    INNER JOIN groups USING (group_id)
    WHERE role = 'ep' AND role_basis = 'label'
    GROUP BY rank
),
dispatched AS (
    SELECT rank, mode(group_id ORDER BY group_id) AS group_id
    FROM (SELECT rank, group_id FROM _expert_calls UNION ALL SELECT rank, group_id FROM _dispatches)
    GROUP BY rank
),
expert_groups AS (
    SELECT rank, coalesce(declared.group_id, dispatched.group_id, 'stage ' || stage) AS group_id
    FROM ranks
    LEFT JOIN declared USING (rank)
    LEFT JOIN dispatched USING (rank)
),
calls AS (
    SELECT * EXCLUDE (group_id), count(*) OVER (PARTITION BY rank, step) AS calls FROM _expert_calls
    UNION ALL BY NAME
    SELECT rank, step, position, received_bytes
    FROM _dispatches SEMI JOIN expert_groups USING (rank, group_id)
)
SELECT
    group_id, rank, step, position, layer, calls, elements, received_bytes, duration_ns, slowness,
    if(slowness = 1 AND step_ratio >= $expert_imbalance_ratio, step_ratio, slowness) AS pace
FROM calls
SEMI JOIN _compared_steps USING (rank, step)
INNER JOIN expert_groups USING (rank)
INNER JOIN _slowness USING (rank, step)
LEFT JOIN (SELECT rank, step, compute_ratio AS step_ratio FROM _step_speeds WHERE basis = 'kernels')
    USING (rank, step)
WHERE group_id IS NOT NULL
