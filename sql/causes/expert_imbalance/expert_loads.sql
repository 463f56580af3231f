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
WITH measured AS (
    SELECT
        group_id, step, position, rank, layer,
        count(*) OVER layer AS members,
        share_of(elements, count(elements) OVER layer, members, avg(elements) OVER layer) AS by_shapes,
        share_of(received_bytes, count(received_bytes) OVER layer, members, avg(received_bytes) OVER layer)
            AS by_splits,
        ratio(duration_ns / slowness, avg(duration_ns / slowness) OVER layer) AS by_usual_pace,
        ratio(duration_ns / pace, avg(duration_ns / pace) OVER layer) AS by_step_pace
    FROM (
        FROM _expert_work
        -- A rank that lost a call would have all its later positions shifted.
        QUALIFY calls IS NOT DISTINCT FROM max(calls) OVER (PARTITION BY group_id, step)
    )
    WINDOW layer AS (PARTITION BY group_id, step, position)
    QUALIFY members > 1
),
-- A rank that is slow in one step may have a spike, which slows its experts too, or more tokens, which the
-- all-to-all spreads. Only what is uneven either way counts.
shares AS (
    SELECT *, if(max(by_step_pace) OVER layer < max(by_usual_pace) OVER layer, by_step_pace, by_usual_pace) AS by_time
    FROM measured
    WINDOW layer AS (PARTITION BY group_id, step, position)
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
    FROM (
        SELECT group_id, max(by_shapes) AS shapes, max(by_splits) AS splits, max(by_time) AS time
        FROM shares
        GROUP BY group_id, step, position
    )
    GROUP BY group_id
)
SELECT
    *,
    CASE basis WHEN 'shapes' THEN by_shapes WHEN 'splits' THEN by_splits ELSE by_time END AS relative_load
FROM shares
INNER JOIN bases USING (group_id)
WHERE relative_load IS NOT NULL
