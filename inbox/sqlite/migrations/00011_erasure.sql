-- +goose Up

-- Each row says that rows were erased, and that their bytes may still be in the
-- database's files. Earlier versions have left such bytes.
CREATE TABLE postern_wipes (
    token TEXT PRIMARY KEY
) STRICT;
INSERT INTO postern_wipes SELECT 'earlier' WHERE EXISTS (SELECT 1 FROM postern_audit WHERE action = 'events.erase');

-- The SHA-256 digests of erased payloads, so that a refused resend is not kept.
CREATE TABLE postern_erased_bodies (
    digest BLOB NOT NULL,
    source INTEGER NOT NULL,
    PRIMARY KEY (digest, source)
) STRICT, WITHOUT ROWID;
INSERT INTO postern_erased_bodies SELECT DISTINCT body_digest, source FROM postern_events WHERE erased_at <> 0 AND body_bytes > 0;

-- The times when the store was found to be an earlier copy of itself. last_record_at
-- is the time of that copy's latest audit record. handled_at is 0 until an operator
-- has repeated what was lost, or has dismissed the alert.
CREATE TABLE postern_restores (
    noticed_at     INTEGER PRIMARY KEY,
    cause          TEXT NOT NULL,
    last_record_at INTEGER NOT NULL,
    handled_at     INTEGER NOT NULL
) STRICT;

-- One row, which counts how often the file was opened. The lock file has the same
-- count, unless an older file was put in this one's place.
CREATE TABLE postern_origin (
    starts INTEGER NOT NULL
) STRICT;
INSERT INTO postern_origin VALUES (0);
