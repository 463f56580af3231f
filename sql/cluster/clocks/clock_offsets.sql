-- How far each rank's clock is ahead, estimated anew in each step, which absorbs drift. Subtract it to
-- compare the times of ranks that have the same reference. One row per rank and step that has an estimate.
-- reads: raw_offsets, _clock_residuals
-- order: rank, step
-- rank            INTEGER NOT NULL  Global rank.
-- step            BIGINT NOT NULL   Step number.
-- reference_rank  INTEGER NOT NULL  The lowest rank that communication connects it to.
-- offset_ns       BIGINT NOT NULL   Its clock less the reference's.
-- error_ns        BIGINT            Mean distance of its aligned collective ends from the members' median.
FROM raw_offsets
LEFT JOIN (SELECT rank, step, ratio(sum(off_ns), sum(calls)) AS error_ns FROM _clock_residuals GROUP BY ALL)
    USING (rank, step)
