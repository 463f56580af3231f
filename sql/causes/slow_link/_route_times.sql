-- Each transfer's time beside what it should take: on other routes, in the baseline run, in its own route's
-- quick steps, and by the hardware's rating.
-- reads: _route_samples, _peer_paces, _steady_paces, _baseline_paces, _rated_speeds
-- split by group_id: _route_samples
WITH samples AS (
    SELECT *, route_of(group_id, rank_a, rank_b) AS route, coalesce(bytes, 1) AS units FROM _route_samples
)
SELECT
    samples.* EXCLUDE (kind, units),
    units * pace AS usual_ns,
    coalesce($slow_link_ratio * baseline_pace <= peer_pace, baseline_pace IS NOT NULL) AS is_by_baseline,
    units * if(is_by_baseline, baseline_pace, peer_pace) AS expected_ns,
    units * steady_pace AS steady_ns,
    -- Small messages are bound by latency, which a rating leaves out.
    20_000 * log2(members) + moved_bytes / rated_speed AS rated_ns,
    250_000 * log2(members) + moved_bytes / least_speed AS least_rated_ns,
    has_independent_peers OR baseline_pace IS NOT NULL AS is_compared
FROM samples
INNER JOIN _peer_paces USING (kind, route)
LEFT JOIN _steady_paces USING (kind, route, step)
LEFT JOIN _baseline_paces USING (kind)
LEFT JOIN _rated_speeds USING (kind)
