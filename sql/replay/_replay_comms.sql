-- The communications to replay. One row per member; the members of one match share a `transfer`.
-- With a member absent, the shortest duration may hold the wait for it, which would freeze a fault into the
-- graph. So it is capped by the complete communications of the same call, or else by the quickest.
-- A buffered send has a transfer of its own, as it does not wait for its receive.
-- reads: _replay_operations, collectives, collective_waits, matched_collectives, ranks, groups
WITH events AS (
    SELECT
        node, rank, event_id, stage, nodes.step, op, group_id, nodes.start_ns, nodes.duration_ns,
        hash(op, role, size) AS comm_type,
        row_number() OVER (PARTITION BY rank, nodes.step, op, role, size ORDER BY node) AS ordinal,
        -- The same call of the program, in each of a stage's groups.
        hash(stage, nodes.step, comm_type, ordinal) AS call_site
    FROM _replay_operations AS nodes
    INNER JOIN collectives USING (rank, event_id)
    INNER JOIN ranks USING (rank)
    LEFT JOIN groups USING (group_id)
),
matches AS (
    SELECT rank, event_id, match_id, is_complete, transfer_ns, bytes
    FROM collective_waits
    INNER JOIN matched_collectives USING (match_id)
    WHERE transfer_ns IS NOT NULL
),
matched AS MATERIALIZED (
    SELECT * EXCLUDE (ordinal, transfer_ns), coalesce(transfer_ns, duration_ns) AS seen_ns
    FROM events
    LEFT JOIN matches USING (rank, event_id)
),
-- Only a late receive shows that sends of this size are buffered.
buffered AS (
    SELECT DISTINCT bytes AS buffered_bytes, true AS may_be_buffered
    FROM (
        FROM matched
        WHERE is_p2p(op) AND match_id IS NOT NULL
        QUALIFY op = 'send'
            AND max(start_ns) OVER (PARTITION BY match_id) - start_ns > duration_ns + $clock_slack_ms * 1e6
    )
),
caps AS (
    SELECT call_site, coalesce(median(seen_ns) FILTER (is_complete), min(seen_ns)) AS cap_ns
    FROM matched
    SEMI JOIN (FROM matched WHERE is_complete IS NOT true) USING (call_site)
    GROUP BY call_site
),
members AS NOT MATERIALIZED (
    SELECT
        matched.*,
        op = 'send' AND match_id IS NOT NULL AND duration_ns <= 2 * seen_ns AND may_be_buffered IS true
            AS is_buffered,
        coalesce(match_id, -1 - node) AS meeting,
        if(is_buffered, -1 - node, meeting) AS transfer_key
    FROM matched
    LEFT JOIN buffered ON bytes IS NOT DISTINCT FROM buffered_bytes
),
meetings AS (
    SELECT
        coalesce(match_id, -1 - node) AS meeting,
        min(rank) AS rank_a,
        max(rank) AS rank_b,
        min(if(is_complete, seen_ns, least(seen_ns, cap_ns)))::DOUBLE AS transfer_ns
    FROM matched
    LEFT JOIN caps USING (call_site)
    GROUP BY meeting
),
transfers AS (
    SELECT transfer_key, row_number() OVER (ORDER BY transfer_key) - 1 AS transfer
    FROM (SELECT DISTINCT transfer_key FROM members)
)
SELECT
    node, rank, event_id, stage, step, op, group_id, comm_type, call_site, match_id, is_buffered, transfer,
    rank_a, rank_b, transfer_ns
FROM members
INNER JOIN meetings USING (meeting)
INNER JOIN transfers USING (transfer_key)
