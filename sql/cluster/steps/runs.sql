-- One row per run.
-- reads: _job, ranks, step_time, _counted_steps, _comms, _matches, skipped_files
-- world_size     INTEGER           Ranks in the job; NULL if neither a capture nor run.json tells.
-- ranks_found    INTEGER NOT NULL  Ranks with a capture.
-- ranks_usable   INTEGER NOT NULL  Of those, how many are not quarantined.
-- steps          INTEGER NOT NULL  Distinct steps with times, whole or not.
-- step_ns        BIGINT            Median step: over whole steps, if there are any.
-- whole_steps    INTEGER NOT NULL  Distinct whole steps.
-- matched_share  DOUBLE            Share of communication events that were matched with another rank's.
-- start_ns       BIGINT            Epoch time of the first step.
-- source         VARCHAR NOT NULL  Where the captures were read.
-- ranks_lost     INTEGER           Further ranks whose captures are too damaged to tell which they are.
-- tokens_per_step          BIGINT   Of the whole job, as run.json or the flag states it.
-- tokens_per_s_per_device  DOUBLE   tokens_per_step over step_ns and world_size. NULL if one is not known, for
--                                   a capture without step markers, and for a server.
WITH counted AS (FROM _counted_steps QUALIFY rank() OVER (ORDER BY is_whole DESC) = 1),
usable AS (SELECT count(*) AS ranks_usable FROM ranks WHERE status <> 'quarantined'),
typical AS (
    SELECT median(step_ns) AS step_ns, max(step) >= 0 AND count(phase) = 0 AS is_training_step FROM counted
)
SELECT
    world_size, ranks_found, ranks_usable,
    (SELECT count(DISTINCT step) FROM step_time WHERE step_ns IS NOT NULL) AS steps,
    step_ns,
    (SELECT count(DISTINCT step) FROM step_time WHERE is_whole) AS whole_steps,
    CASE WHEN ranks_usable > 1 THEN ratio(
        -- Only a batch of sends and receives is in several matches.
        (SELECT count(*) FROM _matches WHERE NOT is_p2p(op))
            + (SELECT count(DISTINCT (rank, event_id)) FROM _matches WHERE is_p2p(op)),
        (SELECT count(*) FROM _comms)
    ) END AS matched_share,
    (SELECT min(start_ns) FROM step_time) AS start_ns,
    $source AS source,
    least((SELECT count(*) FROM skipped_files WHERE is_lost_capture), world_size - ranks_found) AS ranks_lost,
    $stated_tokens_per_step::BIGINT AS tokens_per_step,
    CASE WHEN is_training_step THEN ratio(tokens_per_step * 1e9, step_ns::DOUBLE * world_size) END
        AS tokens_per_s_per_device
FROM _job, usable, typical
