-- One row per match, with its first member.
-- The send and the receive of two batches join the same two events: that is one match.
-- reads: _match_members
-- split by group_id, step: _confirmed_matches, _matches_by_time, _messages_by_time
SELECT min(match) AS match, first_member.rank, first_member.event_id
FROM (
    SELECT match, min({rank: rank, event_id: event_id}) AS first_member, max((rank, event_id)) AS last_member
    FROM _match_members
    GROUP BY match
    HAVING count(*) > 1
)
GROUP BY first_member, last_member
