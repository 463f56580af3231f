-- The matches by key that can be true: no member was done before another had begun, save a buffered send.
-- reads: _matches_by_key, _aligned_comms
-- split by group_id, step: _comms, _matches_by_key
WITH refuted AS (
    SELECT match
    FROM _matches_by_key
    INNER JOIN _aligned_comms USING (rank, event_id)
    WHERE synchronises(op) OR is_p2p(op)
    GROUP BY match
    HAVING max(start_ns) - min(end_ns) FILTER (op <> 'send') > $clock_slack_ms * 1e6
)
FROM _matches_by_key ANTI JOIN refuted USING (match)
