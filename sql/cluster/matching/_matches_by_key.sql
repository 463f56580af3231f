-- Communications matched without clocks: by sequence number, else by order. One row per event and match.
-- One lost event would shift all later pairs, so order counts only between members that agree on the count.
-- reads: _comms, _sequenced_steps, _message_peers, _pipeline_neighbours
-- split by group_id, step: _comms, _message_peers
WITH sequenced AS (SELECT meeting, bool_and(has_sequences) AS has_sequences FROM _sequenced_steps GROUP BY ALL),
tagged AS (
    SELECT
        rank, group_id, step, event_id, start_ns,
        hash(meeting, step, op, CASE
            WHEN has_sequences THEN sequence
            WHEN op IN ('all_reduce', 'all_gather', 'reduce_scatter', 'broadcast') THEN bytes
        END) AS series
    FROM _comms
    INNER JOIN sequenced USING (meeting)
    WHERE NOT is_p2p(op)
    UNION ALL
    SELECT
        rank, group_id, step, event_id, start_ns,
        hash(group_id, step, least(rank, peer_rank), greatest(rank, peer_rank), is_send = (rank < peer_rank))
    FROM _message_peers
    WHERE peer_rank <> rank
    UNION ALL
    -- Without metadata, only a step's first messages are known: each stage receives, then sends on. That is
    -- enough to align the clocks, by which the rest are paired.
    SELECT rank, group_id, step, event_id, start_ns, hash(step, if(nth = 1 AND stage > 0, rank, next_rank))
    FROM _message_peers
    INNER JOIN _pipeline_neighbours USING (rank)
    WHERE group_id IS NULL AND peer_rank IS NULL
        AND (nth = 1 OR (nth = 2 AND stage > 0 AND next_rank IS NOT NULL))
),
numbered AS MATERIALIZED (
    SELECT
        rank, group_id, step, event_id, series,
        row_number() OVER (PARTITION BY series, rank ORDER BY start_ns, event_id) AS place,
        count(*) OVER (PARTITION BY series, rank) AS calls
    FROM tagged
)
SELECT hash(series, calls, place) AS match, rank, event_id, group_id, step
FROM numbered
QUALIFY count(*) OVER (PARTITION BY series, calls, place) > 1
