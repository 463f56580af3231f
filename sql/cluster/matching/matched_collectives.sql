-- Collectives and send/receive pairs, matched across ranks. One row per match.
-- Nobody finishes before the last member arrives, so the shortest duration is the transfer.
-- reads: _match_totals, _batch_transfers, _job
-- split by group_id, step: _match_totals
-- order: match_id
-- match_id     BIGINT NOT NULL   Unique within the run.
-- step         BIGINT NOT NULL   Step number.
-- group_id     VARCHAR           Process group; NULL if matched by order within a stage.
-- op           VARCHAR NOT NULL  The operation; send_recv for a pair; exchange for a ring that names no
--                                peers.
-- position     INTEGER NOT NULL  Place among the step's matches of this group and operation, from 0.
-- bytes        BIGINT            The largest buffer of any member.
-- members      INTEGER NOT NULL  Ranks matched.
-- is_complete  BOOLEAN NOT NULL  Every member is among them. If not, transfer_ns may still hold waiting.
-- transfer_ns  BIGINT            The shortest duration, less a batch's waiting for its other peers. NULL if
--                                members left early, as from a broadcast.
-- last_rank    INTEGER           The rank that arrived last, which may itself have been kept waiting.
-- margin_ns    BIGINT            How long after the last but one it arrived.
-- max_wait_ns  BIGINT            The longest wait for it.
SELECT
    match_id,
    step,
    group_id,
    op,
    row_number() OVER (PARTITION BY step, group_id, op ORDER BY start_ns, match_id) - 1 AS position,
    bytes,
    members,
    coalesce(has_all_peers, op = 'send_recv' OR members >= coalesce(size, world_size), false) AS is_complete,
    CASE
        -- The shortest member did not come last if it left that much sooner than another.
        WHEN synchronises(op) AND left_early_ns > $clock_slack_ms * 1e6 + (longest_ns - shortest[1]) / 2
            THEN NULL
        WHEN synchronises(op) OR op = 'send_recv' OR end_spread_ns <= 100_000 + longest_ns / 10
            THEN least(shortest[1], batch_transfer_ns)
    END AS transfer_ns,
    CASE WHEN transfer_ns IS NOT NULL THEN coalesce(later_rank, last_rank) END AS last_rank,
    coalesce(later_by_ns, shortest[2] - transfer_ns) AS margin_ns,
    longest_ns - transfer_ns AS max_wait_ns
FROM _match_totals LEFT JOIN _batch_transfers USING (match_id), _job
