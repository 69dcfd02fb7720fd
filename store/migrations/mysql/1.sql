-- The tables are explained in the SQLite file. Ids are VARBINARY because every text collation
-- ignores something, if only trailing spaces. MySQL commits each statement by itself, so each
-- must be safe to run again.
CREATE TABLE IF NOT EXISTS marks (
    kind INT NOT NULL,
    target VARBINARY(128) NOT NULL,
    user_id VARBINARY(128) NOT NULL,
    at_us BIGINT NOT NULL,
    PRIMARY KEY (kind, target, user_id),
    KEY marks_of_target (kind, target, at_us, user_id),
    KEY marks_of_user (user_id, kind, at_us, target)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS counts (
    kind INT NOT NULL,
    target VARBINARY(128) NOT NULL,
    version BIGINT NOT NULL,
    likes BIGINT NOT NULL,
    favorites BIGINT NOT NULL,
    comments BIGINT NOT NULL,
    followers BIGINT NOT NULL,
    taps BIGINT NOT NULL,
    PRIMARY KEY (kind, target)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS tap_shards (
    room VARBINARY(128) NOT NULL,
    id BIGINT NOT NULL,
    total BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    part INT NOT NULL,
    PRIMARY KEY (room, id),
    KEY tap_shards_by_expiry (part, expires_ms)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS ledger_offsets (
    part INT NOT NULL PRIMARY KEY,
    namespace VARBINARY(128) NOT NULL,
    epoch BIGINT NOT NULL,
    applied BIGINT NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS moderation (
    seq BIGINT NOT NULL PRIMARY KEY,
    at_ms BIGINT NOT NULL,
    room VARBINARY(128) NOT NULL,
    actor VARBINARY(128) NOT NULL,
    subject VARBINARY(300) NOT NULL,
    in_force INT NOT NULL,
    request BIGINT NOT NULL,
    action BLOB NOT NULL,
    KEY moderation_of_room (room, seq),
    KEY moderation_of_subject (subject, seq),
    KEY moderation_in_force (in_force, seq)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS word_lists (
    name VARBINARY(16) NOT NULL PRIMARY KEY,
    version BIGINT NOT NULL,
    words MEDIUMBLOB NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS danmu (
    room VARBINARY(128) NOT NULL,
    epoch BIGINT NOT NULL,
    offs BIGINT NOT NULL,
    time_ms BIGINT NOT NULL,
    body VARBINARY(2000) NOT NULL,
    PRIMARY KEY (room, epoch, offs),
    KEY danmu_of_room (room, time_ms, epoch, offs),
    KEY danmu_by_age (time_ms)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS archive_offsets (
    epoch BIGINT NOT NULL,
    part INT NOT NULL,
    archived BIGINT NOT NULL,
    PRIMARY KEY (epoch, part)
) ENGINE = InnoDB;
