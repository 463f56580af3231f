-- The communications of the steps in _advised_steps. Exposed and unprofiled times are per mean step.
-- reads: collectives, _comm_exposures, collective_waits, matched_collectives, vendor_transfers, groups
-- reads: _advised_steps
-- split by rank: collectives, _comm_exposures, collective_waits, vendor_transfers
WITH waits AS (
    SELECT rank, event_id, min(wait_ns) AS wait_ns, bool_and(is_complete) AS is_complete
    FROM collective_waits
    INNER JOIN matched_collectives USING (match_id)
    GROUP BY ALL
),
transits AS (
    SELECT rank, event_id, sum(transit_ns) AS transit_ns, sum(bytes) AS moved_bytes
    FROM vendor_transfers
    GROUP BY ALL
),
comms AS MATERIALIZED (
    SELECT
        rank, step, event_id, op, group_id, role, weight, duration_ns, transit_ns,
        coalesce(greatest(in_bytes, out_bytes), moved_bytes) AS bytes,
        buffer_of(op, in_bytes, out_bytes, coalesce(groups.size, group_size), moved_bytes) AS buffer_bytes,
        coalesce(is_complete AND wait_ns IS NOT NULL, false) AS is_measured,
        duration_ns - coalesce(wait_ns, 0) AS shortest_ns,
        exposed_ns AS unhidden_ns,
        hash(op, group_id, bytes) AS kind
    FROM collectives
    INNER JOIN _advised_steps USING (rank, step)
    INNER JOIN _comm_exposures USING (rank, event_id)
    LEFT JOIN waits USING (rank, event_id)
    LEFT JOIN transits USING (rank, event_id)
    LEFT JOIN groups USING (group_id)
),
scales AS (
    -- Two that run at once share the time.
    SELECT rank, step, weight * least(1, ratio(exposed_comm_ns, unhidden_ns)) AS scale
    FROM (SELECT rank, step, sum(unhidden_ns) AS unhidden_ns FROM comms GROUP BY ALL)
    INNER JOIN _advised_steps USING (rank, step)
),
fastest AS (SELECT rank, kind, min(shortest_ns) AS fastest_ns FROM comms GROUP BY ALL),
split AS (
    SELECT
        *,
        coalesce(
            NOT is_measured AND synchronises(op) AND shortest_ns > $unseen_wait_ratio * transit_ns + 1e6,
            false
        ) AS waits_for_unprofiled,
        CASE
            WHEN is_measured THEN shortest_ns
            WHEN is_p2p(op) THEN least(coalesce(transit_ns, 0), shortest_ns)
            WHEN waits_for_unprofiled THEN transit_ns
            WHEN bytes IS NULL THEN shortest_ns
            -- Some members were not profiled, so take the fastest call of this size: it waited least.
            ELSE fastest_ns
        END AS transfer_ns
    FROM comms
    INNER JOIN scales USING (rank, step)
    INNER JOIN fastest USING (rank, kind)
)
SELECT
    * EXCLUDE (step, shortest_ns, fastest_ns, scale, kind),
    kind::VARCHAR AS key,
    scale * least(unhidden_ns, transfer_ns) AS exposed_transfer_ns,
    scale * greatest(unhidden_ns - transfer_ns, 0) AS exposed_wait_ns,
    scale * if(waits_for_unprofiled, greatest(least(unhidden_ns, shortest_ns) - transfer_ns, 0), 0)
        AS unprofiled_wait_ns
FROM split
