-- Sends and receives, each with the channel that it passes through. One row per message.
-- reads: collectives, _messages, _operations
-- split by rank: _operations, collectives, _messages
SELECT
    rank, collectives.step, event_id, group_id, is_send, segment, collectives.start_ns,
    -- Without a group, the kernel's name at least tells one library's messages from another's.
    coalesce(group_id, regexp_replace(lower(opener), '(send|recv|receive).*', ''), '') AS channel
FROM _messages
INNER JOIN collectives USING (rank, event_id)
LEFT JOIN _operations USING (rank, event_id)
WHERE NOT is_leftover
