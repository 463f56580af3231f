-- The sends and receives that are no pipeline's: those of ring attention, of overlapped tensor parallelism,
-- and all-to-alls that NCCL names like them. One row per event.
-- In a ring, every rank issues each send together with a receive. A stage must compute between receiving a
-- microbatch and sending it on, even where the stages close into a ring.
-- reads: _channel_messages, _channel_rhythms, _declared_groups
-- order: rank, event_id
-- rank           INTEGER NOT NULL  Global rank.
-- event_id       BIGINT NOT NULL   Its row in collectives.
-- has_direction  BOOLEAN NOT NULL  The profiler tells the sends of its ring from the receives.
WITH channels AS (
    SELECT
        channel,
        min(paired_share) >= 0.9 AS is_paired,
        -- Without directions: all ranks exchange as often and compute first, which only a first stage can.
        count(events) > 1 AND min(events) = max(events) AND min(events) > 1
            AND 20 * min(opening_share * events) > 1 AND 4 * min(opening_share) > max(opening_share)
            AS is_alike
    FROM _channel_rhythms
    GROUP BY channel
),
labels AS (SELECT group_id, min(role) AS role FROM _declared_groups GROUP BY group_id)
SELECT DISTINCT rank, event_id, is_paired IS NOT NULL AS has_direction
FROM _channel_messages
LEFT JOIN channels USING (channel)
LEFT JOIN labels USING (group_id)
WHERE role IN ('tp', 'cp', 'ep', 'etp') OR (role IS DISTINCT FROM 'pp' AND coalesce(is_paired, is_alike))
