-- How far a rank's communications ended from their matches' middle member, on the aligned clocks.
-- One row per rank, step and group.
-- reads: raw_offsets, _matches
-- split by group_id, step: _matches
SELECT rank, step, sum(off_ns) AS off_ns, count(off_ns) AS calls
FROM (
    SELECT
        rank, step, group_id,
        abs(
            end_ns - offset_ns - quantile_disc(end_ns - offset_ns, 0.5) OVER (PARTITION BY match_id)
        ) AS off_ns
    FROM _matches
    INNER JOIN raw_offsets USING (rank, step)
    WHERE synchronises(op) OR is_p2p(op)
)
GROUP BY rank, step, group_id
