-- Communication in the sampled steps, with waiting apart. One row per rank, step and kind of collective.
-- reads: _sampled_steps, collectives, collective_waits, matched_collectives, _exposed_comms, groups
-- split by rank: collectives, collective_waits, _exposed_comms
WITH waits AS (
    -- A batch of a send and a receive is in two matches, and transfers for as long as the longer.
    SELECT rank, event_id, min(wait_ns) AS wait_ns
    FROM collective_waits
    INNER JOIN matched_collectives USING (match_id)
    WHERE is_complete
    GROUP BY rank, event_id
),
timed AS (
    SELECT
        rank,
        step,
        op,
        group_id,
        count(*) AS calls,
        sum(duration_ns) AS total_ns,
        coalesce(sum(wait_ns), 0) AS wait_ns,
        coalesce(sum(duration_ns) FILTER (wait_ns IS NOT NULL), 0) AS matched_ns
    FROM collectives
    LEFT JOIN waits USING (rank, event_id)
    GROUP BY rank, step, op, group_id
),
weighed AS (
    SELECT
        timed.*,
        concat_ws(' ', role, coalesce(timed.op, 'communication')) AS name,
        role,
        exposed_comm_ns,
        if(basis = 'timeline', exposed.exposed_ns, total_ns) AS weight
    FROM timed
    INNER JOIN _sampled_steps USING (rank, step)
    LEFT JOIN groups USING (group_id)
    LEFT JOIN _exposed_comms AS exposed
        ON timed.rank = exposed.rank AND timed.step = exposed.step
        AND timed.op IS NOT DISTINCT FROM exposed.op AND timed.group_id IS NOT DISTINCT FROM exposed.group_id
)
SELECT
    *,
    coalesce(ratio(exposed_comm_ns, sum(weight) OVER (PARTITION BY rank, step)), 0) AS scale,
    scale * weight AS exposed_ns,
    -- Waiting comes first, so it is what compute hides first.
    scale * least(weight, total_ns - wait_ns) AS exposed_transfer_ns
FROM weighed
