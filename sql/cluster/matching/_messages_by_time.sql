-- Messages that no key could match, paired by their aligned ends. One row per pair.
-- A message that names no peer is taken to go to a neighbour in its group, or in its pipeline.
-- reads: _message_peers, _confirmed_matches, _listed_members, raw_offsets, _pipeline_neighbours
WITH neighbours AS (
    SELECT group_id, rank, [
        coalesce(lead(rank) OVER ring, first(rank) OVER ring), coalesce(lag(rank) OVER ring, last(rank) OVER ring)
    ] AS neighbours
    FROM _listed_members
    WINDOW ring AS (
        PARTITION BY group_id ORDER BY member_index ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
),
lonely AS MATERIALIZED (
    SELECT
        rank,
        event_id,
        group_id,
        step,
        hash(group_id, step, reference_rank) AS series,
        coalesce(is_send::INTEGER * 2 - 1, 0) AS direction,
        start_ns - offset_ns AS start_ns,
        end_ns - offset_ns AS end_ns,
        CASE
            WHEN peer_rank IS NOT NULL THEN [peer_rank]
            WHEN group_id IS NULL THEN list_distinct([previous_rank, next_rank])
            ELSE list_distinct(neighbours.neighbours)
        END AS peers
    FROM _message_peers
    ANTI JOIN _confirmed_matches USING (rank, event_id)
    INNER JOIN raw_offsets USING (rank, step)
    LEFT JOIN neighbours USING (group_id, rank)
    LEFT JOIN _pipeline_neighbours USING (rank)
),
anchors AS (
    SELECT *, coalesce(
        end_ns - (end_ns - lag(end_ns) OVER (PARTITION BY series, rank, direction ORDER BY end_ns)) // 2, 0
    ) AS nearest_from_ns
    FROM lonely
),
choices AS MATERIALIZED (
    SELECT
        own.rank, own.event_id, other.rank AS peer_rank, other.event_id AS peer_event_id, own.group_id, own.step
    FROM (SELECT *, unnest(peers) AS peer, -direction AS opposite FROM lonely) AS own
    ASOF JOIN anchors AS other
        ON own.series = other.series AND peer = other.rank AND opposite = other.direction
        AND own.end_ns >= nearest_from_ns
    WHERE peer <> own.rank AND abs(own.end_ns - other.end_ns) <= $clock_slack_ms * 1e6
    QUALIFY row_number() OVER (
        PARTITION BY own.rank, own.event_id, own.direction ORDER BY abs(own.end_ns - other.end_ns), peer
    ) = 1
)
SELECT DISTINCT own.*
FROM choices AS own
SEMI JOIN choices AS other
    ON (own.peer_rank, own.peer_event_id, own.rank, own.event_id)
    = (other.rank, other.event_id, other.peer_rank, other.peer_event_id)
WHERE own.rank < own.peer_rank
