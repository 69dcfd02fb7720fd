-- Where the fold is, and the snapshot of the target KEYS[3], without touching it. If ARGV[1] is
-- that snapshot's version, the target is dropped, to be loaded again when it is next needed.

local snapshot = read_snapshot(KEYS[3])
if snapshot and snapshot.version == tonumber(ARGV[1]) then redis.call('UNLINK', KEYS[3]) end
return { redis.call('HGET', KEYS[1], 'applied') or '0', snapshot and snapshot.raw or '' }
