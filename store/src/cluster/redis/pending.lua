-- Notes acknowledged marks that the fold has yet to reach.
-- KEYS[3..]: each record's pending key. ARGV: each record's offset, marks, and 1 if any of
-- them has a request id.

local applied = tonumber(redis.call('HGET', KEYS[1], 'applied')) or 0
for index = 1, #KEYS - 2 do
  local offset = tonumber(ARGV[3 * index - 2])
  if offset > applied then note_pending(KEYS[2 + index], offset, ARGV[3 * index - 1], 2 * ARGV[3 * index]) end
end
