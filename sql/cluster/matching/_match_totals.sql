-- What the members of a matched communication have in common, and how their times differ. One row per match.
-- reads: _matches, raw_offsets
-- split by match_id: _matches
SELECT
    match_id,
    min(step) AS step,
    min(group_id) AS group_id,
    CASE WHEN is_p2p(min(op)) THEN 'send_recv' ELSE min(op) END AS op,
    arg_min(start_ns, rank) AS start_ns,
    min(rank) AS first_rank,
    max(bytes) AS bytes,
    count(*) AS members,
    max(size) AS size,
    min(duration_ns, 2) AS shortest,
    max(duration_ns) AS longest_ns,
    max(end_ns - offset_ns) - min(end_ns - offset_ns) AS end_spread_ns,
    max(end_ns - offset_ns) - arg_min(end_ns - offset_ns, (duration_ns, rank)) AS left_early_ns,
    arg_min(rank, (duration_ns, rank)) AS last_rank
FROM _matches
LEFT JOIN raw_offsets USING (rank, step)
GROUP BY match_id
