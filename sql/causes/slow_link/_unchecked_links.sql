-- The communication in which a slow link would not have shown. One row.
-- reads: _unchecked_steps, _overlap_cost
-- unchecked_ns  BIGINT NOT NULL  Its exposed transfer time per step, and what the rest slows the compute
--                                beside it, on the rank that has most.
-- reason_code   VARCHAR          Why most of that could not be judged; NULL if there is none.
WITH per_rank AS (
    SELECT rank, sum(unchecked_ns) / steps AS unchecked_ns
    FROM (
        -- Two that run at once share the time.
        SELECT rank, steps, least(sum(unchecked_ns), min(exposed_comm_ns))
            + coalesce((FROM _overlap_cost), 0) * sum(hidden_ns) AS unchecked_ns
        FROM _unchecked_steps
        GROUP BY rank, step, steps
    )
    GROUP BY rank, steps
)
SELECT coalesce(max(unchecked_ns), 0) AS unchecked_ns, (
    SELECT reason_code FROM _unchecked_steps GROUP BY ALL HAVING sum(moving_ns) > 0
    ORDER BY sum(unchecked_ns) DESC, 1 LIMIT 1
) AS reason_code
FROM per_rank
