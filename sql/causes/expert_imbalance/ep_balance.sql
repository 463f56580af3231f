-- How evenly the experts are loaded. One row per expert group, step and position.
-- Each layer waits for its own busiest rank, so totals over a step would hide a hot spot that moves.
-- reads: expert_loads
-- split by group_id: expert_loads
-- order: group_id, step, position
-- group_id      VARCHAR NOT NULL  The expert group; "stage N" where the capture names none.
-- step          BIGINT NOT NULL   Step number.
-- position      INTEGER NOT NULL  Place among the step's expert calls, from 0: layers and passes in turn.
-- imbalance     DOUBLE NOT NULL   The largest load over the mean.
-- hottest_rank  INTEGER NOT NULL  The rank with that load.
-- basis         VARCHAR NOT NULL  shapes of expert calls, splits of all-to-alls, or time of kernels.
-- members       INTEGER NOT NULL  Ranks compared.
-- layer         INTEGER           Which MoE layer of its stage's forward pass, from 1; dense layers do not count.
--                                 NULL in a backward pass, and where the trace does not show the passes.
SELECT
    group_id, step, position, basis,
    max(relative_load) AS imbalance,
    arg_max(rank, (relative_load, -rank)) AS hottest_rank,
    count(*) AS members,
    if(count(layer) = count(*) AND min(layer) = max(layer), min(layer), NULL) AS layer
FROM expert_loads
GROUP BY group_id, step, position, basis
