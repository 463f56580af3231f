-- The largest reduction or gather of each group, in any step. One row per group that has some.
-- reads: collectives
SELECT group_id, max(greatest(in_bytes, out_bytes)) AS largest_bytes
FROM collectives
WHERE op IN ('all_reduce', 'reduce_scatter', 'all_gather') AND step IS NOT NULL
GROUP BY group_id
