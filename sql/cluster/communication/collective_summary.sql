-- Communication in the mean member's mean step. One row per group and operation.
-- reads: _collective_calls, _counted_steps, _timed_steps, _exposed_comms, groups
-- split by group_id: _collective_calls, _exposed_comms
-- order: time_ns DESC, group_id, op
-- group_id            VARCHAR           Process group; NULL where the profiler names none.
-- role                VARCHAR           The group's role.
-- op                  VARCHAR           As in collectives.
-- ranks               INTEGER NOT NULL  Profiled ranks that took part.
-- calls               DOUBLE NOT NULL   Calls per step.
-- bytes               BIGINT            Per step. A gather or scatter counts its whole buffer. NULL
--                                       unless the size of every call is known.
-- time_ns             BIGINT NOT NULL   Their time per step, waiting included.
-- exposed_ns          BIGINT            The part that no compute hid.
-- wait_ns             BIGINT            The part spent waiting for another profiled member.
-- transfer_ns         BIGINT            The rest of the matched calls. An unmatched call is in neither part.
-- min_ns              BIGINT NOT NULL   The shortest call.
-- median_ns           BIGINT NOT NULL   The median call.
-- max_ns              BIGINT NOT NULL   The longest call.
-- algorithm_gb_per_s  DOUBLE            Bytes over transfer time.
-- bus_gb_per_s        DOUBLE            That scaled to the traffic on one link, as in nccl-tests.
-- is_lower_bound      BOOLEAN NOT NULL  No call was matched on all members, so the transfer may hold waiting
--                                       and the true bandwidths may be far higher.
WITH members AS (
    SELECT group_id, op, count(DISTINCT rank) AS ranks, count(*) AS steps
    FROM (SELECT DISTINCT group_id, op, rank FROM _collective_calls)
    INNER JOIN _counted_steps USING (rank)
    GROUP BY group_id, op
),
exposure AS (
    SELECT group_id, op, sum(exposed_ns) AS exposed_ns, list(DISTINCT rank) AS ranks
    FROM _exposed_comms
    SEMI JOIN _timed_steps USING (rank, step)
    GROUP BY group_id, op
),
totals AS (
    SELECT
        group_id,
        op,
        count(*) AS calls,
        sum_of_all(bytes) AS all_bytes,
        sum(duration_ns) AS time_ns,
        sum(wait_ns) AS waited_ns,
        sum(duration_ns - wait_ns) AS transfer_ns,
        min(duration_ns) AS min_ns,
        median(duration_ns) AS median_ns,
        max(duration_ns) AS max_ns,
        NOT bool_or(is_complete) AS is_lower_bound,
        CASE WHEN min(ranks_in_group) = max(ranks_in_group) THEN min(ranks_in_group) END AS size,
        ratio(
            sum(bytes) FILTER (is_complete),
            sum(duration_ns - wait_ns) FILTER (is_complete AND bytes IS NOT NULL)
        ) AS complete_rate,
        ratio(sum(bytes), sum(duration_ns - coalesce(wait_ns, 0)) FILTER (bytes IS NOT NULL)) AS least_rate
    FROM _collective_calls
    GROUP BY group_id, op
)
SELECT
    totals.group_id,
    role,
    totals.op,
    members.ranks,
    calls / steps AS calls,
    all_bytes / steps AS bytes,
    time_ns / steps AS time_ns,
    CASE WHEN len(exposure.ranks) = members.ranks THEN exposed_ns / steps END AS exposed_ns,
    waited_ns / steps AS wait_ns,
    transfer_ns / steps AS transfer_ns,
    min_ns,
    median_ns,
    max_ns,
    -- A group of one moves nothing between devices.
    CASE
        WHEN totals.size IS DISTINCT FROM 1 THEN if(is_lower_bound, least_rate, complete_rate)
    END AS algorithm_gb_per_s,
    algorithm_gb_per_s * CASE
        WHEN totals.op = 'all_reduce' THEN 2 * ratio(totals.size - 1, totals.size)
        WHEN totals.op IN ('all_gather', 'reduce_scatter', 'all_to_all')
            THEN ratio(totals.size - 1, totals.size)
        WHEN totals.op IN ('broadcast', 'reduce') OR is_p2p(totals.op) THEN 1
    END AS bus_gb_per_s,
    is_lower_bound
FROM totals
INNER JOIN members ON (totals.group_id, totals.op) IS NOT DISTINCT FROM (members.group_id, members.op)
LEFT JOIN exposure ON (totals.group_id, totals.op) IS NOT DISTINCT FROM (exposure.group_id, exposure.op)
LEFT JOIN groups ON totals.group_id = groups.group_id
