-- +goose Up

-- Times are Unix milliseconds unless a comment says otherwise. Digests are
-- SHA-256 cut to 16 bytes. Names have a prefix, as an app's own tables may lie
-- beside these.

CREATE TABLE postern_sources (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- Mixed into the source's digests, so that two sources, or two inboxes,
    -- never give different events one id.
    salt BLOB NOT NULL,
    used INTEGER NOT NULL DEFAULT 0 -- set by its first event
) STRICT;

-- Names that sources have had, so that a rollback finds their history.
CREATE TABLE postern_former_names (
    name   TEXT PRIMARY KEY,
    source INTEGER NOT NULL
) STRICT;

CREATE TABLE postern_destinations (
    id           INTEGER PRIMARY KEY,
    source       INTEGER NOT NULL,
    name         TEXT NOT NULL,
    former_name  TEXT NOT NULL DEFAULT '',
    types        TEXT NOT NULL, -- JSON list of patterns; empty takes every event
    removed      INTEGER NOT NULL DEFAULT 0,
    wanted_until INTEGER NOT NULL DEFAULT 0, -- kept ahead by the nodes of a cluster that have it
    UNIQUE (source, name)
) STRICT;

-- Every digest that has been met, by kind:
--   1 an event's identity, which is also its id; ref is events.seq. After
--     pruning that may name another row, so readers compare the digest too.
--   2 the fingerprint of a verified request; ref is when it may be forgotten,
--     or 0 if it lasts as long as identities do.
--   3 a payment; ref is objects.id.
CREATE TABLE postern_marks (
    digest  BLOB PRIMARY KEY,
    kind    INTEGER NOT NULL,
    ref     INTEGER NOT NULL,
    seen_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Marks that may not be in the table above yet, a row for each commit. Each
-- entry is a digest, a byte of kind and a big-endian 64-bit ref.
CREATE TABLE postern_journal (
    seq     INTEGER PRIMARY KEY,
    seen_at INTEGER NOT NULL,
    marks   BLOB NOT NULL
) STRICT;

-- Payments. They outlive their events, so that numbering never starts again.
CREATE TABLE postern_objects (
    id         INTEGER PRIMARY KEY,
    source     INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    sequence   INTEGER NOT NULL, -- of its latest event
    status     TEXT NOT NULL,    -- of its latest event that was not outranked
    rank       INTEGER NOT NULL,
    final      INTEGER NOT NULL,
    last_event INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;

CREATE TABLE postern_events (
    seq         INTEGER PRIMARY KEY,
    digest      BLOB NOT NULL,
    source      INTEGER NOT NULL,
    received_at INTEGER NOT NULL,
    event_id    TEXT NOT NULL,
    type        TEXT NOT NULL,
    object      INTEGER,
    sequence    INTEGER NOT NULL,
    status      TEXT NOT NULL,
    rank        INTEGER NOT NULL, -- 0 is never stale
    key_id      TEXT NOT NULL,
    trace_id    TEXT NOT NULL,
    body_digest BLOB NOT NULL,
    body_bytes  INTEGER NOT NULL,
    duplicates  INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE postern_payloads (
    event        INTEGER PRIMARY KEY,
    content_type TEXT NOT NULL,
    header       TEXT NOT NULL, -- JSON, or empty
    body         BLOB NOT NULL
) STRICT;

-- Duplicates whose body differs from the event's.
CREATE TABLE postern_variants (
    event       INTEGER NOT NULL,
    number      INTEGER NOT NULL,
    body_digest BLOB NOT NULL,
    facts       TEXT NOT NULL, -- JSON
    body        BLOB NOT NULL,
    PRIMARY KEY (event, number)
) STRICT;

-- Deliveries that are not settled. Of one destination's rows for one object,
-- exactly one has a due_at; the others wait for it. A leased row's due_at is
-- the end of its lease, and attempts is its fencing token.
CREATE TABLE postern_queue (
    destination INTEGER NOT NULL,
    event       INTEGER NOT NULL,
    object      INTEGER,
    due_at      INTEGER,
    leased_at   INTEGER,
    attempts    INTEGER NOT NULL,
    failures    INTEGER NOT NULL DEFAULT 0, -- since it was last queued
    PRIMARY KEY (destination, event)
) STRICT, WITHOUT ROWID;
CREATE INDEX postern_queue_due ON postern_queue (destination, due_at) WHERE due_at IS NOT NULL AND leased_at IS NULL;
CREATE INDEX postern_queue_leased ON postern_queue (destination, due_at) WHERE leased_at IS NOT NULL;
CREATE INDEX postern_queue_object ON postern_queue (destination, object) WHERE object IS NOT NULL;

CREATE TABLE postern_outcomes (
    event       INTEGER NOT NULL,
    destination INTEGER NOT NULL,
    state       TEXT NOT NULL, -- delivered, dead, skipped or dropped
    attempts    INTEGER NOT NULL,
    PRIMARY KEY (event, destination)
) STRICT, WITHOUT ROWID;
CREATE INDEX postern_outcomes_dead ON postern_outcomes (destination) WHERE state = 'dead';

-- Deliveries whose handler has committed, in the handler's own transaction.
CREATE TABLE postern_handled (
    event       INTEGER NOT NULL,
    destination INTEGER NOT NULL,
    PRIMARY KEY (event, destination)
) STRICT, WITHOUT ROWID;

CREATE TABLE postern_attempts (
    event       INTEGER NOT NULL,
    destination INTEGER NOT NULL,
    number      INTEGER NOT NULL,
    started_at  INTEGER NOT NULL,
    duration    INTEGER NOT NULL,
    http_status INTEGER NOT NULL,
    error       TEXT NOT NULL,
    response    TEXT NOT NULL,
    PRIMARY KEY (event, destination, number)
) STRICT, WITHOUT ROWID;

-- The highest rank of each object that each destination has been given.
CREATE TABLE postern_progress (
    object      INTEGER NOT NULL,
    destination INTEGER NOT NULL,
    rank        INTEGER NOT NULL,
    PRIMARY KEY (object, destination)
) STRICT, WITHOUT ROWID;

-- The nonces of signed API requests, until they expire.
CREATE TABLE postern_nonces (
    digest     BLOB PRIMARY KEY,
    audience   TEXT NOT NULL,
    signed_at  INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX postern_nonces_expiry ON postern_nonces (expires_at);

-- The latest timestamp of a nonce that was dropped. It keeps a wider window, or
-- a clock set back, from reviving one.
CREATE TABLE postern_forgotten_nonces (
    audience  TEXT PRIMARY KEY,
    signed_at INTEGER NOT NULL
) STRICT;

-- Names the state that a copy to PostgreSQL read. A gateway deletes it.
CREATE TABLE postern_copying (
    token TEXT PRIMARY KEY
) STRICT;

-- Written to learn whether commits work.
CREATE TABLE postern_probe (
    id   INTEGER PRIMARY KEY,
    fill BLOB NOT NULL
) STRICT;
