-- Each rank's place in the data, tensor, context and expert groups. One row per rank with a capture.
-- reads: _rank_stages, groups, group_members, _reductions, capture_settings, captures
WITH described AS MATERIALIZED (
    -- Materialized without the list of members, which a join would copy for each of them.
    SELECT group_id, size, role, role_basis, members[2] - members[1] AS stride FROM groups
),
memberships AS (
    SELECT
        rank, group_id, member_index, size, stride, role_basis,
        CASE
            WHEN coalesce(role, 'world') <> 'world' THEN role
            WHEN carries = 'activations' THEN 'tp'
            -- The first and last stage also reduce gradients together, those of a shared embedding.
            WHEN carries = 'gradients' AND min(stage) OVER members = max(stage) OVER members THEN 'dp'
        END AS dimension
    FROM group_members
    INNER JOIN described USING (group_id)
    LEFT JOIN _reductions USING (group_id)
    LEFT JOIN _rank_stages USING (rank)
    WHERE member_index IS NOT NULL AND (stage IS NOT NULL OR rank IN (SELECT rank FROM captures))
    WINDOW members AS (PARTITION BY group_id)
),
-- Groups of one dimension either nest, and the widest counts, or are the axes of a mesh, as HSDP's are.
axes AS (
    SELECT rank, dimension, member_index, size, coalesce(stride, 1) AS stride
    FROM memberships
    WHERE dimension IN ('dp', 'tp', 'cp', 'ep')
    QUALIFY rank() OVER (PARTITION BY rank, dimension ORDER BY coalesce(role_basis, '') <> 'label') = 1
),
widest AS (
    FROM axes
    QUALIFY coalesce(stride * size > max(stride * size) OVER (
        PARTITION BY rank, dimension ORDER BY stride, size DESC
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), true)
),
placed AS (
    SELECT
        rank, dimension,
        sum(member_index * inner_size) AS place, product(size) AS size, min(stride) AS stride
    FROM (
        SELECT *, coalesce(product(size) OVER (
            PARTITION BY rank, dimension ORDER BY stride ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ), 1) AS inner_size
        FROM widest
    )
    GROUP BY rank, dimension
),
seen AS (
    SELECT
        rank,
        min(place) FILTER (dimension = 'tp') AS tp_rank,
        min(place) FILTER (dimension = 'cp') AS cp_rank,
        min(place) FILTER (dimension = 'ep') AS ep_rank,
        -- Gradients are reduced over the context group too, whose members share their samples.
        floor(min(place) FILTER (dimension = 'dp') / if(
            min(stride) FILTER (dimension = 'cp') = min(stride) FILTER (dimension = 'dp'),
            min(size) FILTER (dimension = 'cp'), 1
        )) AS dp_rank
    FROM placed
    GROUP BY rank
),
sizes AS (
    SELECT
        rank,
        min(size) FILTER (name = 'tensor_model_parallel_size') AS tp,
        min(size) FILTER (name = 'context_parallel_size') AS cp,
        min(size) FILTER (name = 'expert_model_parallel_size') AS ep,
        min(size) FILTER (name = 'data_parallel_size') AS dp
    FROM (SELECT *, try_cast(value AS INTEGER)::BIGINT AS size FROM capture_settings)
    WHERE size BETWEEN 1 AND 1 << 20
    GROUP BY rank
)
-- Megatron numbers the tensor dimension innermost, then the context, and by default the pipeline outermost.
SELECT
    rank,
    coalesce(dp_rank, CASE
        WHEN stage = rank // (tp * coalesce(cp, 1) * dp) THEN rank // (tp * coalesce(cp, 1)) % dp
    END) AS dp_rank,
    coalesce(tp_rank, rank % tp) AS tp_rank,
    coalesce(cp_rank, rank // tp % cp) AS cp_rank,
    -- Its releases differ in how experts lie over the tensor and context groups.
    coalesce(ep_rank, CASE WHEN ep = 1 OR tp * coalesce(cp, 1) = 1 THEN rank % ep END) AS ep_rank
FROM (SELECT DISTINCT rank FROM captures)
LEFT JOIN seen USING (rank)
LEFT JOIN sizes USING (rank)
LEFT JOIN _rank_stages USING (rank)
