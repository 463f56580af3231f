-- The group in which a rank's rings are taken to run, where they name none. One row per rank and kind of ring.
-- reads: collectives, groups, group_members
WITH used AS (SELECT DISTINCT group_id FROM collectives WHERE group_id IS NOT NULL),
-- Materialized, or DuckDB would copy the list of members through the join, once for each of them.
spans AS MATERIALIZED (SELECT group_id, size, role, members[-1] - members[1] AS span FROM groups)
SELECT
    rank, has_direction,
    arg_min({id: group_id, size: size, role: role}, (role IS NULL, size, group_id)) AS ring
FROM group_members
INNER JOIN spans USING (group_id),
    (VALUES (true), (false)) AS kinds (has_direction)
WHERE size > 1 AND CASE
    -- Tensor groups are made of consecutive ranks.
    WHEN has_direction THEN coalesce(role = 'tp', span = size - 1)
    -- Failing a label, it is the one group that nothing else is seen to use.
    ELSE coalesce(role IN ('cp', 'ep'), group_id NOT IN (FROM used))
END
GROUP BY rank, has_direction
HAVING has_direction OR count(role) > 0 OR count(*) = 1
