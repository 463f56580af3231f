-- How long after the lowest member's a communication ended, each on its own clock.
-- One row per match and other member.
-- reads: _matches_by_key, _comms
-- split by group_id, step: _comms, _matches_by_key
WITH members AS MATERIALIZED (
    SELECT
        match, step, rank, op, end_ns,
        end_ns - start_ns AS duration_ns,
        op = 'send_recv' AND group_id IS NOT NULL AS may_be_batch
    FROM (SELECT match, rank, event_id FROM _matches_by_key)
    INNER JOIN _comms USING (rank, event_id)
    WHERE synchronises(op) OR is_p2p(op)
),
lowest AS (
    SELECT
        match,
        min(rank) AS other_rank,
        arg_min(end_ns, rank) AS other_end_ns,
        arg_min(duration_ns, rank) AS other_duration_ns,
        bool_and(may_be_batch) AS is_batch,
        count(*) AS size
    FROM members
    GROUP BY match
)
SELECT
    step, rank, other_rank,
    end_ns - other_end_ns AS ahead_ns,
    op, duration_ns, other_duration_ns, is_batch,
    -- Ends spread more in larger groups, and far more where the members' shares may be uneven.
    10_000 * sqrt(size) * if(is_p2p(op) OR op IN ('all_to_all', 'exchange'), 10, 1) AS doubt_ns
FROM members
INNER JOIN lowest USING (match)
WHERE rank <> other_rank
