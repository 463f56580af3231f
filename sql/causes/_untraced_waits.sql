-- Gaps that were waiting for another rank, in a synchronisation that left no event. One row per such gap.
-- A gap that the data loader or the garbage collector fills is never one.
-- reads: _aligned_operations, ranks, runs, groups, group_members, collective_waits, matched_collectives
-- reads: _interruptions
WITH gaps AS MATERIALIZED (
    SELECT *, greatest(0.02 * idle_ns, 3 * error_ns, 100_000)::BIGINT AS slack_ns
    FROM _aligned_operations
    WHERE follows_long_gap AND activity IS NULL AND aligned_ns IS NOT NULL AND after IS NOT NULL
        AND step NOT IN (SELECT step FROM _interruptions)
),
-- An operation is the same on two ranks if its first kernel has the same place, counted from either end,
-- or if it is one message between two stages.
messages AS (
    SELECT rank, event_id, list(hash(match_id)) AS message_keys
    FROM collective_waits
    SEMI JOIN (FROM matched_collectives WHERE op = 'send_recv') USING (match_id)
    SEMI JOIN (FROM collective_waits SEMI JOIN gaps USING (rank, event_id)) USING (match_id)
    GROUP BY rank, event_id
),
resumptions AS (
    SELECT
        rank, operation, aligned_ns,
        aligned_ns - CASE WHEN activity IS NULL THEN idle_ns ELSE 0 END AS free_ns,
        unnest(list_concat(message_keys, [
            hash(reference_rank, step, opener, opener_ordinal),
            hash(reference_rank, step, opener, -1 - opener_remaining)
        ])) AS op_key,
        message_keys
    FROM _aligned_operations
    LEFT JOIN messages USING (rank, event_id)
    WHERE aligned_ns IS NOT NULL
        AND (message_keys IS NOT NULL OR (step, opener) IN (SELECT (step, opener) FROM gaps))
),
-- Of those that resumed at the same moment, the last to become free let the others go.
together AS (
    SELECT
        rank, operation,
        arg_max(struct_pack(rank, operation, free_ns), (free_ns, rank)) OVER moment AS last_ready,
        coalesce(list_contains(message_keys, op_key), false) AS is_partner,
        2 * count(*) OVER stage_moment > greatest(count(*) OVER (PARTITION BY op_key, stage), 2)
            AS resumes_with_stage
    FROM resumptions
    INNER JOIN ranks USING (rank)
    LEFT JOIN (SELECT rank, operation, slack_ns FROM gaps) USING (rank, operation)
    WINDOW
        moment AS (
            PARTITION BY op_key ORDER BY aligned_ns
            RANGE BETWEEN coalesce(slack_ns, 0) PRECEDING AND coalesce(slack_ns, 0) FOLLOWING
        ),
        stage_moment AS (
            PARTITION BY op_key, stage ORDER BY aligned_ns
            RANGE BETWEEN coalesce(slack_ns, 0) PRECEDING AND coalesce(slack_ns, 0) FOLLOWING
        )
    QUALIFY slack_ns IS NOT NULL
),
finishes AS NOT MATERIALIZED (
    SELECT
        rank, operation,
        aligned_ns + duration_ns AS end_ns,
        hash(reference_rank, step, closer, closer_remaining) AS op_key
    FROM _aligned_operations
    WHERE aligned_ns IS NOT NULL
),
preceded AS MATERIALIZED (
    SELECT gaps.*, op_key
    FROM gaps
    INNER JOIN finishes AS own ON own.rank = gaps.rank AND own.operation = gaps.operation - 1
),
-- Ranks may finish in the same nanosecond. Then the lowest of each stage stands for it.
finishers AS MATERIALIZED (
    SELECT op_key, end_ns, min(rank) AS rank, arg_min(operation, rank) AS operation
    FROM finishes
    SEMI JOIN preceded USING (op_key)
    INNER JOIN ranks USING (rank)
    GROUP BY op_key, end_ns, stage
),
candidates AS (
    SELECT rank, operation, last_ready.rank AS waited_for, last_ready.operation AS awaited_operation,
        'start' AS awaited_event, last_ready.free_ns, is_partner
    FROM together
    UNION ALL
    -- Or the gap ended just as another rank finished the operation that came before it.
    SELECT gaps.rank, gaps.operation, others.rank, others.operation, 'end', others.end_ns, false
    FROM preceded AS gaps
    ASOF JOIN (SELECT DISTINCT op_key, end_ns FROM finishers) AS latest
        ON latest.op_key = gaps.op_key AND latest.end_ns <= gaps.aligned_ns + 3 * gaps.error_ns
    INNER JOIN finishers AS others ON others.op_key = latest.op_key AND others.end_ns = latest.end_ns
    WHERE gaps.aligned_ns - others.end_ns <= greatest(slack_ns, 0.05 * idle_ns)
),
memberships AS (
    SELECT rank, stage, list(group_id) FILTER (group_id IS NOT NULL AND size IS DISTINCT FROM world_size)
        AS ids
    FROM ranks
    CROSS JOIN runs
    LEFT JOIN group_members USING (rank)
    LEFT JOIN groups USING (group_id)
    GROUP BY rank, stage
),
-- Two ranks of different stages that share no group resume together by chance, unless a third does too.
plausible AS (
    SELECT candidates.*
    FROM candidates
    INNER JOIN memberships AS own USING (rank)
    INNER JOIN memberships AS other ON waited_for = other.rank
    WHERE candidates.rank <> waited_for
    WINDOW batch AS (PARTITION BY waited_for, awaited_operation)
    QUALIFY is_partner OR min(own.rank) OVER batch < max(own.rank) OVER batch
        OR coalesce(own.stage = other.stage OR list_has_any(own.ids, other.ids), true)
),
for_profiled AS (
    SELECT
        rank, operation, step, waited_for, awaited_operation, awaited_event,
        least(idle_ns - (aligned_ns - free_ns), idle_ns) AS wait_ns
    FROM plausible
    INNER JOIN gaps USING (rank, operation)
    WHERE wait_ns > idle_ns / 4
    QUALIFY row_number() OVER (
        PARTITION BY rank, operation ORDER BY is_partner DESC, awaited_event DESC, free_ns DESC, waited_for
    ) = 1
),
-- If most of a stage resumes together, in a job with ranks unseen, they may all have waited for one of those.
for_unprofiled AS (
    SELECT rank, operation, step, idle_ns
    FROM gaps
    SEMI JOIN (FROM together WHERE resumes_with_stage) USING (rank, operation)
    WHERE (SELECT ranks_usable IS DISTINCT FROM world_size FROM runs)
)
SELECT * EXCLUDE (idle_ns) REPLACE (coalesce(idle_ns, wait_ns) AS wait_ns)
FROM for_profiled
FULL JOIN for_unprofiled USING (rank, operation, step)
