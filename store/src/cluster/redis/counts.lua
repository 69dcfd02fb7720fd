-- Each target's snapshot, or an empty string. One caller in the whole cluster gets to ask the fold
-- for a missing one, and if that does not help, again after 1, 2, 4 and then every 8 seconds.
-- KEYS[3]: the wanted targets. KEYS[4..]: each target's key and asking key.
-- ARGV: each target's name. Each comes with its `old` snapshot, if that is all there is.

local ASKING_MS, MOST_WANTED = 30000, 10000

local function ask_for(name, asking)
  local asked = tonumber(redis.call('GET', asking)) or 0
  local waited = ASKING_MS - redis.call('PTTL', asking)
  if asked > 0 and waited < 1000 * 2 ^ math.min(asked - 1, 3) then return end
  if redis.call('SCARD', KEYS[3]) >= MOST_WANTED then return end
  -- A Redis that is out of memory must still answer.
  redis.pcall('SET', asking, asked + 1, 'PX', ASKING_MS)
  redis.pcall('SADD', KEYS[3], name)
end

local snapshots = {}
for index = 1, #ARGV do
  local key = KEYS[2 + 2 * index]
  local snapshot = read_snapshot(key)
  if snapshot then keep(key) else ask_for(ARGV[index], KEYS[3 + 2 * index]) end
  local old = not snapshot and read_snapshot(key, 'old')
  snapshots[index] = { snapshot and snapshot.raw or '', old and old.raw or '' }
end
return { generation and redis.call('EXISTS', KEYS[2]) or 0, snapshots }
