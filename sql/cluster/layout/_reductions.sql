-- What each group's large reductions carry. One row per group that has some.
-- Activations are reduced from the first forward pass on, all of one size, and the next layer waits for them.
-- Gradients are reduced beside the backward pass, or after it.
-- reads: _reduction_steps
SELECT group_id, CASE
    WHEN 2 * count_if(is_between_layers) <= count(*) THEN 'gradients'
    WHEN 2 * count_if(is_one_size) > count(*) THEN 'activations'
END AS carries
FROM _reduction_steps
GROUP BY group_id
