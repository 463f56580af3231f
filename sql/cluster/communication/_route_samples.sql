-- Transfers, each with its route and the kind of transfer that it can be compared with. A route is a
-- measured link, the two ends of a message, or a whole group. A kind is one operation, size and placement.
-- reads: _measured_links, _matches, _message_peers, _placements, matched_collectives, groups
-- reads: _batch_transfers
-- split by group_id, step: matched_collectives, _matches, _message_peers, _measured_links
-- order: basis, group_id, rank_a, rank_b, step, op, match_id, time_ns
-- basis        VARCHAR NOT NULL  As in link_speeds.
-- group_id     VARCHAR NOT NULL  As in link_speeds.
-- rank_a       INTEGER           As in link_speeds.
-- rank_b       INTEGER           As in link_speeds.
-- transport    VARCHAR           As in link_speeds.
-- step         BIGINT NOT NULL   Step number.
-- op           VARCHAR           The operation.
-- match_id     BIGINT            The matched communication; NULL for a measured link.
-- kind         VARCHAR NOT NULL  The same for transfers that should take as long for each byte, in any run.
-- members      INTEGER NOT NULL  Ranks that take part.
-- hosts        INTEGER           Their hosts; NULL where unknown, or where the link was measured.
-- bytes        BIGINT            Size of the message.
-- moved_bytes  BIGINT            What each member sends, by the rules of nccl-tests.
-- time_ns      BIGINT NOT NULL   Its time, without waiting.
WITH pairs AS (
    -- Of a batch, only what passes between these two counts.
    SELECT match_id, min(bytes) AS pair_bytes, greatest(min(directions), 1) AS directions
    FROM (
        SELECT match_id, sum_of_all(parts.bytes) AS bytes, count(DISTINCT is_send) AS directions
        FROM _matches
        INNER JOIN _placements USING (match_id)
        INNER JOIN _message_peers AS parts USING (rank, event_id)
        WHERE peer_rank = first_rank + last_rank - rank
        GROUP BY match_id, rank
    )
    GROUP BY match_id
),
transfers AS (
    SELECT
        * REPLACE (
            nullif(coalesce(pair_bytes, greatest(bytes, whole_bytes)), 0) AS bytes,
            coalesce(group_id, meeting) AS group_id
        ),
        -- The parts of an unnamed series do the same. What an all-to-all carries depends on the data.
        coalesce(label, role, CASE
            WHEN group_id IS NULL AND op NOT IN ('all_to_all', 'exchange')
                THEN split_part(meeting, ' part ', 1)
        END) AS purpose,
        CASE WHEN op = 'send_recv' THEN first_rank END AS rank_a,
        CASE WHEN op = 'send_recv' THEN _placements.last_rank END AS rank_b
    FROM matched_collectives
    INNER JOIN _placements USING (match_id)
    LEFT JOIN pairs USING (match_id)
    LEFT JOIN (SELECT group_id, role, label FROM groups) USING (group_id)
    -- What passed while both ends waited for others would make its link look fast.
    ANTI JOIN (FROM _batch_transfers WHERE is_hidden) USING (match_id)
    -- Without sizes, only groups with the same purpose can be taken to send the same.
    WHERE is_complete AND transfer_ns > 0
        AND (purpose IS NOT NULL OR (bytes > 0 AND matched_collectives.group_id IS NOT NULL))
)
SELECT
    'transfers' AS basis, group_id, rank_a, rank_b, NULL AS transport, step, op, match_id,
    concat_ws('/', op, members, placement, device_name, directions, CASE
        -- From about this size the link is saturated, and time grows in step with it.
        WHEN bytes / members >= 1 << 25 AND op <> 'all_to_all' THEN concat_ws('/', role, 'large')
        WHEN bytes IS NOT NULL THEN concat_ws('/', role, round(4 * log2(bytes)))
        ELSE concat_ws('/', purpose, stages::VARCHAR, row_number() OVER route)
    END) AS kind,
    members, hosts, bytes,
    bytes * CASE
        WHEN op = 'all_reduce' THEN 2 * (members - 1) / members
        WHEN op IN ('all_gather', 'reduce_scatter', 'all_to_all') THEN (members - 1) / members
        ELSE 1 / coalesce(directions, 1)
    END AS moved_bytes,
    transfer_ns AS time_ns
FROM transfers
WINDOW route AS (PARTITION BY step, group_id, op, rank_a, rank_b ORDER BY position)
UNION ALL
SELECT
    'measured', group_id, least(src_rank, dst_rank), greatest(src_rank, dst_rank), transport, step, op, NULL,
    concat_ws('/', op, transport, size, round(log2(bytes))), 2, NULL, bytes, bytes, transit_ns
FROM _measured_links
LEFT JOIN groups USING (group_id)
WHERE src_rank <> dst_rank AND bytes > 0 AND transit_ns > 0
