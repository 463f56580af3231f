-- Which events are one communication. One row per event and match; a batch may be in several.
-- reads: _match_members, _match_ids, _comms
-- split by group_id, step: _comms, _confirmed_matches, _matches_by_time, _messages_by_time
SELECT match_id, _comms.*, end_ns - start_ns AS duration_ns
FROM _match_members
INNER JOIN _match_ids USING (match)
INNER JOIN _comms USING (rank, event_id)
