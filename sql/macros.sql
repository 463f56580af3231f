CREATE MACRO is_p2p(op) AS coalesce(op IN ('send', 'recv', 'send_recv'), false);

-- Nobody leaves these before everybody has entered, so their durations tell who waited.
CREATE MACRO synchronises(op) AS coalesce(
    op IN ('all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all', 'barrier', 'collective', 'exchange'),
    false
);

-- A collective's size by nccl-tests' rules: a gather or scatter counts its whole buffer. Between two ranks, what
-- crossed the link gives the size whatever the algorithm.
CREATE MACRO buffer_of(op, in_bytes, out_bytes, members, moved_bytes) AS coalesce(
    CASE op
        WHEN 'all_gather' THEN coalesce(out_bytes, in_bytes::HUGEINT * members)
        WHEN 'reduce_scatter' THEN coalesce(in_bytes, out_bytes::HUGEINT * members)
        ELSE greatest(in_bytes, out_bytes)
    END,
    CASE WHEN members = 2 THEN moved_bytes * CASE
        WHEN op = 'all_reduce' THEN 1
        WHEN op IN ('all_gather', 'reduce_scatter') THEN 2
    END END
);

-- Why an event's times cannot be used: 'timestamp', 'duration', or NULL if they can.
CREATE MACRO flaw(start_ns, duration_ns, bounds) AS CASE
    WHEN start_ns IS NULL OR duration_ns IS NULL OR bounds.earliest_ns IS NULL THEN 'timestamp'
    WHEN start_ns = 0 AND (duration_ns = 0 OR bounds.starts_after_zero) THEN 'timestamp'
    WHEN start_ns NOT BETWEEN bounds.earliest_ns AND bounds.latest_ns THEN 'timestamp'
    WHEN duration_ns < 0 THEN 'duration'
    WHEN duration_ns::DOUBLE + start_ns > bounds.latest_ns THEN 'timestamp'
END;

-- The values around a list's median: enough to give the median of the others for any one member,
-- with no join of members to members.
CREATE MACRO middle_of_sorted(sorted) AS {
    below: sorted[len(sorted) // 2]::DOUBLE,
    centre: CASE WHEN len(sorted) % 2 = 1 THEN sorted[len(sorted) // 2 + 1] END::DOUBLE,
    above: sorted[(len(sorted) + 1) // 2 + 1]::DOUBLE,
    peers: len(sorted) - 1
};
CREATE MACRO middle(value) AS middle_of_sorted(list_sort(list(value) FILTER (value IS NOT NULL)));
CREATE MACRO median_of_others(own, middle) AS CASE
    WHEN own IS NULL OR middle.peers < 1 THEN NULL
    WHEN middle.centre IS NULL THEN CASE WHEN own <= middle.below THEN middle.above ELSE middle.below END
    WHEN own < middle.centre THEN (middle.centre + middle.above) / 2
    WHEN own > middle.centre THEN (middle.below + middle.centre) / 2
    ELSE (middle.below + middle.above) / 2
END;

-- A route is a pair of ranks, in whichever group, or else a group. A link is a row of link_speeds.
CREATE MACRO route_of(group_id, rank_a, rank_b) AS hash(if(rank_a IS NULL, group_id, NULL), rank_a, rank_b);
CREATE MACRO link_of(link) AS hash(link.basis, link.group_id, link.rank_a, link.rank_b, link.transport);

CREATE MACRO marker_step(name) AS try_cast(regexp_extract(name, '\d+$') AS BIGINT);

CREATE MACRO first_elements(shapes) AS list_product(list_transform(
    string_split(regexp_extract(shapes, '^\[+([\d,]+)\]', 1), ','), lambda size: try_cast(size AS DOUBLE)
));

CREATE MACRO ratio(part, whole) AS part / nullif(whole, 0);
CREATE MACRO share_where(condition, weight) AS ratio(coalesce(sum(weight) FILTER (condition), 0), sum(weight));

CREATE MACRO share_of_step(cost_ns, median_ns, mean_ns) AS
    ratio(cost_ns, if(mean_ns > 1.1 * median_ns OR cost_ns > median_ns, greatest(mean_ns, median_ns), median_ns));

-- as_time and as_percent are Python functions: see tasks/lake/macros.py.
CREATE MACRO as_list(noun, items) AS
    noun || CASE WHEN len(items) > 1 THEN 's ' ELSE ' ' END || array_to_string(items[:8], ', ')
    || CASE WHEN len(items) > 8 THEN format(' and {} more', len(items) - 8) ELSE '' END;

-- A total that leaves out an unknown part would pass for a measurement.
CREATE MACRO sum_of_all(value) AS CASE WHEN count(value) = count(*) THEN sum(value) END;

-- Ascend numbers each collective in its name.
CREATE MACRO plain_name(name, kind) AS
    CASE WHEN kind = 'comm' THEN regexp_replace(name, '__\d+(_\d+)+$', '') ELSE name END;

-- Of a range, in one of the forms that sql/callers/frames.sql reads.
CREATE MACRO may_name_module(name) AS name ^@ 'nn.Module: ' OR name ^@ '[pl][module]' OR name ^@ '{''Module'': ';

-- A fault that comes and goes belongs to one rank if it shows in half of its whole steps, and if, at the
-- others' rate, hardly any of the ranks would be hit as often by chance (Chernoff's bound). Rarer ones are
-- spikes.
CREATE MACRO recurs(hits, steps, whole_steps, others_rate, ranks) AS
    hits >= 3 AND 2 * hits >= whole_steps
    AND ranks * pow(exp(1) * steps * coalesce(others_rate, 0) / greatest(hits, 1), hits) < 0.05;
