-- Why the last rank to enter a collective came late. It is compared with the first to enter, since the two
-- were last in sync. One row per late rank, group, operation and side.
-- reads: _late_calls, _counted_steps
-- order: wait_ns DESC, rank, group_id, op, side
-- rank      INTEGER NOT NULL  The rank that came last. In a healthy job each does now and then.
-- group_id  VARCHAR           As in matched_collectives.
-- op        VARCHAR NOT NULL  The operation. Sends, receives and broadcasts are left out.
-- side      VARCHAR           Where it lost half or more of the wait: host, with its device idle; device, in
--                             compute or copies; or comm, in other communication. NULL if not known.
-- calls     DOUBLE NOT NULL   Such calls per step.
-- wait_ns   BIGINT NOT NULL   The first rank's wait in them per step, whether or not compute hid it.
SELECT rank, group_id, op, side, sum(calls) / min(steps) AS calls, sum(wait_ns) / min(steps) AS wait_ns
FROM _late_calls
INNER JOIN (SELECT rank, step, count(*) OVER (PARTITION BY rank) AS steps FROM _counted_steps) USING (rank, step)
GROUP BY rank, group_id, op, side
