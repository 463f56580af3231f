-- Collectives that are slower when overlapped with compute than the same message is alone.
-- needs: transfer_times, training
-- reads: _overlapped_transfers
SELECT
    rank,
    sum(least(exposed_transfer_ns, weight * greatest(transfer_ns - alone_ns, 0))) AS cost_ns,
    'Compute slows the collectives that overlap it' AS title,
    format(
        'Without waiting, {} of {:.0f} MB takes {} when overlapped, and {} alone.',
        op, bytes / 1e6, as_time(beside_ns), as_time(alone_ns)
    ) AS evidence,
    'Start these collectives earlier, or away from memory-bound kernels. Try overlap off.'
        AS action,
    'Profile again: transfer_ns in matched_collectives should be alike for equal sizes.' AS verify,
    'high' AS difficulty,
    'P1' AS max_priority,
    'communications' AS look_at,
    list(DISTINCT key) AS subjects
FROM _overlapped_transfers
WHERE beside_ns >= $contention_ratio * alone_ns
GROUP BY rank, group_id, op, bytes, alone_ns, beside_ns
