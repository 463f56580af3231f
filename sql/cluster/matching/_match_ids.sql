-- The matches, numbered in the order of their first members.
-- reads: _distinct_matches
SELECT match, row_number() OVER (ORDER BY rank, event_id, match) AS match_id FROM _distinct_matches
