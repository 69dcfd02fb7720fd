-- Redis runs Lua 5.1, and every script is loaded with common.lua in front of it.
std = "lua51"
max_line_length = 120
read_globals = { "KEYS", "ARGV", "redis", "struct", "bit" }

local shared = { "SNAPSHOT", "sealed", "read_snapshot", "keep", "call_in_parts", "has_bit", "unpack_marks", "note_pending" }
files["store/src/cluster/redis/*.lua"] = { read_globals = shared, globals = { "generation" } }
-- Its functions are used by the other scripts.
files["store/src/cluster/redis/common.lua"] = { ignore = { "211" } }
