-- The events of each match, however it was found.
-- reads: _confirmed_matches, _matches_by_time, _messages_by_time
-- view
SELECT match, rank, event_id FROM _confirmed_matches ANTI JOIN _matches_by_time USING (rank, event_id)
UNION ALL
SELECT match, rank, event_id FROM _matches_by_time WHERE match IS NOT NULL
UNION ALL
SELECT
    hash(rank, event_id, peer_rank, peer_event_id),
    unnest([rank, peer_rank]),
    unnest([event_id, peer_event_id])
FROM _messages_by_time
