-- How long each member waited in a matched communication. One row per match and rank.
-- reads: _matches, matched_collectives
-- split by rank: _matches
-- order: rank, step, event_id, match_id
-- rank      INTEGER NOT NULL  Global rank.
-- step      BIGINT NOT NULL   Step number.
-- event_id  BIGINT NOT NULL   Its row in collectives.
-- match_id  BIGINT NOT NULL   Its row in matched_collectives.
-- wait_ns   BIGINT            Its duration less the transfer, whether or not compute hid it.
SELECT rank, _matches.step, event_id, match_id, duration_ns - transfer_ns AS wait_ns
FROM _matches
INNER JOIN matched_collectives USING (match_id)
