-- Whether the members' sequence numbers name the same calls. One row per meeting and step.
-- Some backends count differently on each rank, so one number may name calls of other kinds or sizes.
-- reads: _comms
-- split by group_id, step: _comms
SELECT meeting, step, bool_and(is_one_call) AS has_sequences
FROM (
    SELECT
        meeting, step,
        sequence IS NOT NULL AND min(op) = max(op)
            AND (min(op) <> 'all_reduce' OR min(bytes) IS NOT DISTINCT FROM max(bytes)) AS is_one_call
    FROM _comms
    WHERE NOT is_p2p(op)
    GROUP BY meeting, step, sequence
)
GROUP BY meeting, step
