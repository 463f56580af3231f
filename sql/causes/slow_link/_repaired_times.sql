-- What each transfer would take if the slow links were repaired.
-- reads: _route_times, link_speeds
-- split by group_id: _route_times
SELECT
    times.basis, times.group_id, route, step, op, match_id, time_ns,
    least(time_ns, CASE
        WHEN NOT coalesce(is_slow, false) THEN NULL
        WHEN reason_code = 'slow_in_some_steps' THEN if(list_contains(slow_steps, step), steady_ns, NULL)
        WHEN reason_code = 'far_under_rating' THEN least_rated_ns
        ELSE coalesce(expected_ns, time_ns / time_ratio)
    END) AS repaired_ns
FROM _route_times AS times
LEFT JOIN link_speeds AS links ON link_of(times) = link_of(links)
