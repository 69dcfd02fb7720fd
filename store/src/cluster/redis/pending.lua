-- Notes acknowledged marks that the fold has yet to reach.
-- KEYS[3..]: each record's pending key. ARGV: each record's offset and marks.

local applied = tonumber(redis.call('HGET', KEYS[1], 'applied')) or 0
for index = 1, #KEYS - 2 do
  local offset = tonumber(ARGV[2 * index - 1])
  if offset > applied then note_pending(KEYS[2 + index], offset, ARGV[2 * index]) end
end
