-- One row for each mark that is on. `kind` is a MarkKind.
CREATE TABLE marks (
    kind INTEGER NOT NULL,
    target BLOB NOT NULL,
    user_id BLOB NOT NULL,
    at_us INTEGER NOT NULL,
    PRIMARY KEY (kind, target, user_id)
) WITHOUT ROWID;
CREATE INDEX marks_of_target ON marks (kind, target, at_us, user_id);
CREATE INDEX marks_of_user ON marks (user_id, kind, at_us, target);

-- `kind` is a TargetKind, and `version` the ledger offset of the target's last record.
CREATE TABLE counts (
    kind INTEGER NOT NULL,
    target BLOB NOT NULL,
    version INTEGER NOT NULL,
    likes INTEGER NOT NULL,
    favorites INTEGER NOT NULL,
    comments INTEGER NOT NULL,
    followers INTEGER NOT NULL,
    taps INTEGER NOT NULL,
    PRIMARY KEY (kind, target)
) WITHOUT ROWID;

-- The shards that may still be resent. Their taps are already in `counts`.
CREATE TABLE tap_shards (
    room BLOB NOT NULL,
    id INTEGER NOT NULL,
    total INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL,
    part INTEGER NOT NULL,
    PRIMARY KEY (room, id)
) WITHOUT ROWID;
CREATE INDEX tap_shards_by_expiry ON tap_shards (part, expires_ms);

-- How far each partition of the ledger is folded into the tables above.
CREATE TABLE ledger_offsets (
    part INTEGER NOT NULL PRIMARY KEY,
    namespace BLOB NOT NULL,
    epoch INTEGER NOT NULL,
    applied INTEGER NOT NULL
);

-- The audit list, and the log that nodes follow. `subject` is what an action decides, such as one
-- user's mute in one room, and `in_force` marks the last action on it that leaves a rule behind.
CREATE TABLE moderation (
    seq INTEGER NOT NULL PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    room BLOB NOT NULL,
    actor BLOB NOT NULL,
    subject BLOB NOT NULL,
    in_force INTEGER NOT NULL,
    request INTEGER NOT NULL,
    action BLOB NOT NULL
);
CREATE INDEX moderation_of_room ON moderation (room, seq);
CREATE INDEX moderation_of_subject ON moderation (subject, seq);
CREATE INDEX moderation_in_force ON moderation (in_force, seq);

-- The lists that were set through the API, as JSON arrays.
CREATE TABLE word_lists (
    name BLOB NOT NULL PRIMARY KEY,
    version INTEGER NOT NULL,
    words BLOB NOT NULL
);

-- The archive. `body` is a Danmu, or empty for one that was deleted.
CREATE TABLE danmu (
    room BLOB NOT NULL,
    epoch INTEGER NOT NULL,
    offs INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (room, epoch, offs)
) WITHOUT ROWID;
CREATE INDEX danmu_of_room ON danmu (room, time_ms, epoch, offs);
CREATE INDEX danmu_by_age ON danmu (time_ms);

-- How far each partition of the stream is archived.
CREATE TABLE archive_offsets (
    epoch INTEGER NOT NULL,
    part INTEGER NOT NULL,
    archived INTEGER NOT NULL,
    PRIMARY KEY (epoch, part)
);

-- The request hashes of each commit of the last minute, 8 bytes each, so that a retry is still
-- recognised after a crash. A cluster has these in its log instead.
CREATE TABLE recent_requests (
    at_ms INTEGER NOT NULL,
    requests BLOB NOT NULL
);
CREATE INDEX recent_requests_by_age ON recent_requests (at_ms);
