-- Whether each transfer's route was checked, or else why not.
-- reads: _route_times, link_speeds
-- split by group_id: _route_times
SELECT
    times.basis, times.group_id, match_id, usual_ns,
    CASE
        WHEN reason_code = 'members_have_more_work' THEN 'no_sizes'
        WHEN is_compared OR is_slow THEN 'checked'
        WHEN $healthy_link_rating_share * sum(usual_ns) FILTER (rated_ns > 0) OVER link
            <= sum(rated_ns) OVER link THEN 'checked'
        WHEN moved_bytes IS NULL THEN 'no_sizes'
        WHEN rated_ns IS NULL THEN 'no_comparable_links'
        ELSE 'under_rating'
    END AS state
FROM _route_times AS times
LEFT JOIN link_speeds AS links ON link_of(times) = link_of(links)
WINDOW link AS (PARTITION BY link_of(times))
