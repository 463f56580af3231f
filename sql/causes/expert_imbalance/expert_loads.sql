-- Each rank's share of an expert computation. One row per expert group, step, position and rank.
-- reads: _expert_work
-- split by group_id: _expert_work
-- order: group_id, step, position, rank
-- group_id       VARCHAR NOT NULL  The expert group; "stage N" where the capture names none.
-- step           BIGINT NOT NULL   Step number.
-- position       INTEGER NOT NULL  Place among the step's expert calls, from 0: layers and passes in turn.
-- rank           INTEGER NOT NULL  Global rank.
-- relative_load  DOUBLE NOT NULL   Its load over the mean of the group's profiled members.
-- basis          VARCHAR NOT NULL  shapes of expert calls, splits of all-to-alls, or time of kernels.
-- layer          INTEGER           As in ep_balance.
WITH counted AS NOT MATERIALIZED (
    SELECT work.*, duration_ns / slowness AS usual_ns, duration_ns / pace AS paced_ns
    FROM _expert_work AS work
    -- A rank that lost a call would have all its later positions shifted.
    INNER JOIN (SELECT group_id, step, max(calls) AS most FROM _expert_work GROUP BY ALL) USING (group_id, step)
    WHERE calls IS NOT DISTINCT FROM most
),
layers AS MATERIALIZED (
    SELECT
        group_id, step, position,
        sum_of_all(elements) / count(*) AS mean_elements,
        sum_of_all(received_bytes) / count(*) AS mean_bytes,
        -- A rank that is slow in one step may have a spike, which slows its experts too, or more tokens, which
        -- the all-to-all spreads. Only what is uneven either way counts.
        ratio(max(paced_ns), avg(paced_ns)) < ratio(max(usual_ns), avg(usual_ns)) AS is_paced,
        if(is_paced, avg(paced_ns), avg(usual_ns)) AS mean_ns,
        ratio(max(elements), mean_elements) AS shapes,
        ratio(max(received_bytes), mean_bytes) AS splits,
        ratio(if(is_paced, max(paced_ns), max(usual_ns)), mean_ns) AS time
    FROM counted
    GROUP BY group_id, step, position
    HAVING count(*) > 1
),
-- Padded buffers have the same shape on every rank. Then only the splits, or the time, show the load.
bases AS (
    SELECT
        group_id,
        CASE
            WHEN max(shapes) > 1.000001 THEN 'shapes'
            WHEN max(splits) > 1.000001 THEN 'splits'
            WHEN avg(time) >= $expert_imbalance_ratio THEN 'time'
            WHEN count(shapes) > 0 THEN 'shapes'
            WHEN count(splits) > 0 THEN 'splits'
            ELSE 'time'
        END AS basis
    FROM layers
    GROUP BY group_id
)
SELECT
    group_id, step, position, rank, layer, basis,
    CASE basis
        WHEN 'shapes' THEN ratio(elements, mean_elements)
        WHEN 'splits' THEN ratio(received_bytes, mean_bytes)
        ELSE ratio(if(is_paced, paced_ns, usual_ns), mean_ns)
    END AS relative_load
FROM counted
INNER JOIN layers USING (group_id, step, position)
INNER JOIN bases USING (group_id)
WHERE relative_load IS NOT NULL
