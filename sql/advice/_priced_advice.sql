-- The advisor's rows, as findings. One row per rule that fired.
-- The job runs at the pace of the rank with the most time of its own, so it saves what that pace gains.
-- reads: raw_advice, raw_rules, _advice_inputs, _advised_steps, _rank_time, runs
WITH stakes AS (
    SELECT rule, rank, sum(cost_ns) AS cost_ns, sum(coalesce(cost_ns, bound_ns)) AS stake_ns
    FROM raw_advice
    GROUP BY ALL
),
-- A rank that the rule could not check says nothing of the pace.
checked AS (
    SELECT rule, unnest(ranks) AS rank
    FROM raw_rules
    SEMI JOIN stakes USING (rule)
    INNER JOIN _advice_inputs USING (input)
),
paces AS (
    SELECT
        rule, own_ns, stake_ns,
        rank IN (SELECT rank FROM _advised_steps WHERE lacks_events) AS lacks_events
    FROM checked
    INNER JOIN _rank_time USING (rank)
    LEFT JOIN stakes USING (rule, rank)
    -- Nor does one that lost events, whose stake looks too small. It counts only where no other has a stake.
    QUALIFY NOT lacks_events OR count(stake_ns) FILTER (NOT lacks_events) OVER (PARTITION BY rule) = 0
),
savings AS (
    SELECT rule, max(own_ns) - max(greatest(own_ns - coalesce(stake_ns, 0), 0)) AS saving_ns
    FROM paces
    GROUP BY rule
),
totals AS (
    SELECT
        rule,
        coalesce(list(rank ORDER BY rank) FILTER (
            rank IS NOT NULL AND coalesce(stake_ns >= $min_cost_share * step_ns, true)
        ), []) AS ranks,
        -- Rounded, so that the order in which threads add up does not choose between equal ranks.
        arg_max_null(rank, (cost_ns IS NOT NULL, coalesce(round(stake_ns, 2), 0), -rank)) AS worst_rank,
        count(cost_ns) > 0 AS is_priced,
        count(stake_ns) > 0 AS has_stake,
        -- A row without a rank speaks for the job.
        sum(stake_ns) FILTER (rank IS NULL) AS job_ns
    FROM stakes, runs
    GROUP BY rule
),
words AS (
    SELECT raw_advice.*, count(*) OVER (PARTITION BY rule) AS cases
    FROM raw_advice
    INNER JOIN totals USING (rule)
    WHERE rank IS NOT DISTINCT FROM worst_rank
    QUALIFY row_number() OVER (
        PARTITION BY rule ORDER BY round(coalesce(cost_ns, bound_ns), 2) DESC NULLS LAST, title, evidence
    ) = 1
),
priced AS (
    SELECT
        words.* EXCLUDE (cost_ns),
        ranks,
        CASE WHEN is_priced THEN coalesce(job_ns, saving_ns) END AS cost_ns,
        CASE WHEN has_stake THEN share_of_step(
            coalesce(job_ns, saving_ns), step_ns, (SELECT max(step_ns) FROM _rank_time)
        ) END AS share,
        coalesce(job_ns, saving_ns) > step_ns OR (rule, rank) IN (
            SELECT (rule, rank) FROM raw_rules, _advised_steps
            WHERE input IN ('launches', 'idle_time', 'data_loader', 'gc') AND lead_in_ns >= 0.01 * step_ns
        ) AS counts_lead_in,
        steps
    FROM words
    INNER JOIN totals USING (rule)
    LEFT JOIN savings USING (rule), runs
)
SELECT
    rule,
    greatest(
        CASE WHEN share >= 0.1 THEN 'P0' WHEN share < 0.03 THEN 'P2' ELSE 'P1' END,
        CASE WHEN max_priority IN ('P1', 'P2') THEN max_priority END
    ) AS priority,
    ranks,
    rank AS worst_rank,
    round(cost_ns) AS cost_ns,
    CASE WHEN cost_ns IS NOT NULL THEN share END AS cost_share,
    coalesce(title, rule) AS title,
    concat_ws(
        ' ',
        evidence,
        CASE WHEN cases > 1 AND cost_ns IS NOT NULL THEN format('The cost covers {} such cases.', cases) END,
        'These figures are for rank ' || rank || ', the worst of ' || nullif(len(ranks), 1)
            || if(cost_ns IS NULL, '.', '; the cost is what the whole job would save.'),
        CASE
            WHEN rank IS NOT NULL AND cost_ns IS NOT NULL
                AND EXISTS (FROM priced WHERE rule = 'unprofiled_straggler' AND share >= $min_cost_share)
                THEN 'The job gains this only if the late rank, which was not profiled, gains it too.'
        END,
        CASE WHEN counts_lead_in THEN 'This includes time before the first kernel, which the step leaves out.' END,
        CASE WHEN steps = 1 AND share IS NOT NULL THEN 'This comes from one step.' END
    ) AS evidence,
    coalesce(action, 'See the rule ' || rule || '.') AS action,
    coalesce(verify, 'Analyse again: the rule ' || rule || ' should be fine in coverage.') AS verify,
    if(difficulty IN ('low', 'high'), difficulty, 'medium') AS difficulty
FROM priced
WHERE coalesce(share >= $min_cost_share, true)
