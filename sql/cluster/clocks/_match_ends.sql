-- How long after the lowest member's a communication ended, each on its own clock.
-- One row per match and other member.
-- reads: _matches_by_key, _comms
-- split by group_id, step: _comms, _matches_by_key
SELECT
    step,
    rank,
    min(rank) OVER members AS other_rank,
    end_ns - arg_min(end_ns, rank) OVER members AS ahead_ns,
    op,
    end_ns - start_ns AS duration_ns,
    arg_min(end_ns - start_ns, rank) OVER members AS other_duration_ns,
    op = 'send_recv' AND group_id IS NOT NULL AND min(op) OVER members = op AS is_batch,
    -- Ends spread more in larger groups, and far more where the members' shares may be uneven.
    10_000 * sqrt(count(*) OVER members) * CASE
        WHEN is_p2p(op) OR op IN ('all_to_all', 'exchange') THEN 10
        ELSE 1
    END AS doubt_ns
FROM (SELECT match, rank, event_id FROM _matches_by_key)
INNER JOIN _comms USING (rank, event_id)
WHERE synchronises(op) OR is_p2p(op)
WINDOW members AS (PARTITION BY match)
QUALIFY rank <> other_rank
