-- Where the members of a matched communication are. One row per match.
-- reads: _matches, collectives, ranks
-- split by match_id: _matches
SELECT
    match_id,
    min(rank) AS first_rank,
    max(rank) AS last_rank,
    list_sort(list(DISTINCT ranks.stage)) AS stages,
    min(device_name) AS device_name,
    min(meeting) AS meeting,
    -- Some profilers record only the rank's own shard of what is gathered or scattered.
    count(*) * max(CASE op WHEN 'all_gather' THEN in_bytes WHEN 'reduce_scatter' THEN out_bytes END)
        AS whole_bytes,
    CASE WHEN count(host_id) = count(*) THEN count(DISTINCT host_id) END AS hosts,
    -- Where hosts are unknown, groups are comparable if they would span as many hosts of 4, 8 or 16.
    coalesce(hosts::VARCHAR, concat_ws(
        ' ', max(rank) - min(rank),
        [min(rank) // size = max(rank) // size FOR size IN [4, 8, 16]]::VARCHAR
    )) AS placement
FROM _matches
INNER JOIN (SELECT rank, event_id, in_bytes, out_bytes FROM collectives) USING (rank, event_id)
INNER JOIN ranks USING (rank)
GROUP BY match_id
