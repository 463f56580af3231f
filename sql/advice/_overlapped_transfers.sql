-- Large collectives that overlap compute, each with the median transfer of its kind alone and overlapped.
-- reads: _advised_comms
-- split by rank: _advised_comms
SELECT
    rank, group_id, op, bytes, key, weight, transfer_ns, exposed_transfer_ns,
    median(transfer_ns) FILTER (unhidden_ns >= 0.9 * duration_ns) OVER alike AS alone_ns,
    median(transfer_ns) FILTER (unhidden_ns < 0.9 * duration_ns) OVER alike AS beside_ns
FROM _advised_comms
WHERE is_measured AND bytes >= 1e6 * $small_message_mb AND synchronises(op)
WINDOW alike AS (PARTITION BY rank, group_id, op, bytes)
QUALIFY unhidden_ns < 0.9 * duration_ns
