-- Collectives matched again, by their aligned ends, in each series where members disagreed.
-- The member with the most events is the reference for the others. One row per event, matched or not.
-- reads: _aligned_comms, _confirmed_matches
-- split by group_id, step: _comms, _confirmed_matches
WITH events AS NOT MATERIALIZED (
    SELECT *, hash(meeting, step, op, reference_rank) AS series
    FROM _aligned_comms
    WHERE synchronises(op) AND group_id IS NOT NULL
),
keyed AS MATERIALIZED (
    SELECT series, rank, match
    FROM events
    LEFT JOIN (SELECT match, rank, event_id FROM _confirmed_matches) USING (rank, event_id)
),
disputed AS (
    SELECT series
    FROM (SELECT series, count(match) AS members FROM keyed GROUP BY series, match)
    INNER JOIN (SELECT series, count(DISTINCT rank) AS ranks FROM keyed GROUP BY series) USING (series)
    WHERE members < ranks
),
broken AS MATERIALIZED (FROM events SEMI JOIN disputed USING (series)),
lenders AS (
    SELECT series, arg_max(rank, (calls, -rank)) AS rank
    FROM (SELECT series, rank, count(*) AS calls FROM broken GROUP BY ALL)
    GROUP BY series
),
anchors AS (
    SELECT
        series,
        hash(series, event_id) AS match,
        start_ns,
        end_ns,
        coalesce(
            end_ns - (end_ns - lag(end_ns) OVER (PARTITION BY series ORDER BY end_ns)) // 2, 0
        ) AS nearest_from_ns
    FROM broken
    SEMI JOIN lenders USING (series, rank)
)
SELECT
    CASE
        WHEN
            greatest(
                broken.start_ns, anchors.start_ns
            ) - least(broken.end_ns, anchors.end_ns) <= $clock_slack_ms * 1e6
            AND row_number() OVER (
                PARTITION BY anchors.match, rank ORDER BY abs(broken.end_ns - anchors.end_ns), event_id
            ) = 1
            THEN anchors.match
    END AS match,
    rank, event_id, group_id, step
FROM broken
ASOF LEFT JOIN anchors ON broken.series = anchors.series AND broken.end_ns >= nearest_from_ns
