-- +goose Up

-- A new source's salt is derived from this one row and its name, so that the
-- source gets the same salt if it is added again after a restore.
CREATE TABLE postern_seed (
    seed BLOB PRIMARY KEY
) STRICT;

-- How often each process has registered its configuration. A process that finds
-- a lower number than it wrote knows that the store has lost commits.
CREATE TABLE postern_registrations (
    process    INTEGER PRIMARY KEY,
    generation INTEGER NOT NULL
) STRICT;

-- The times when the store was found to have lost commits.
CREATE TABLE postern_losses (
    noticed_at INTEGER PRIMARY KEY,
    cause      TEXT NOT NULL
) STRICT;

-- A CRC of what is delivered beside the body, or 0 if there is none.
ALTER TABLE postern_payloads ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;

-- Set on a dead letter whose stored event failed its checks.
ALTER TABLE postern_outcomes ADD COLUMN damaged INTEGER NOT NULL DEFAULT 0;
CREATE INDEX postern_outcomes_damaged ON postern_outcomes (event) WHERE damaged = 1 AND state = 'dead';

-- When the wait for a retry began, or 0. If that is in the future, the clock was set back.
ALTER TABLE postern_queue ADD COLUMN waiting_since INTEGER NOT NULL DEFAULT 0;

-- state is empty, suspect, delivered or dismissed. differs is a JSON list of the
-- fields in which the variant differs from its event. own_digest is the identity
-- that it gets as an event of its own; if empty, that is derived from its body.
-- checksum is a CRC of facts, or 0 if there is none.
ALTER TABLE postern_variants ADD COLUMN state TEXT NOT NULL DEFAULT '';
ALTER TABLE postern_variants ADD COLUMN differs TEXT NOT NULL DEFAULT '';
ALTER TABLE postern_variants ADD COLUMN own_digest BLOB NOT NULL DEFAULT x'';
ALTER TABLE postern_variants ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
CREATE INDEX postern_variants_suspect ON postern_variants (event) WHERE state = 'suspect';

-- What is left of a pruned event's body: 8 bytes of a digest of its identity and
-- body. They tell a plain retry from a duplicate that may be another event.
CREATE TABLE postern_pruned (
    event      INTEGER NOT NULL,
    body_check INTEGER NOT NULL,
    PRIMARY KEY (event, body_check)
) STRICT, WITHOUT ROWID;

-- When a genuine request was last refused because the key was outside its dates.
ALTER TABLE postern_key_use ADD COLUMN last_refused INTEGER NOT NULL DEFAULT 0;

-- The key that signed a request and was outside its dates. The request can be
-- recovered only until that key is retired. It is empty for other requests.
ALTER TABLE postern_rejections ADD COLUMN expired_key TEXT NOT NULL DEFAULT '';
-- The detail of such a request starts: signed with key "v1"
UPDATE postern_rejections SET expired_key = substr(detail, 18, instr(substr(detail, 18), '"') - 1)
    WHERE reason = 'expired_key' AND detail GLOB 'signed with key "*"*';
CREATE INDEX postern_rejections_expired_key ON postern_rejections (source, expired_key) WHERE expired_key <> '';

-- A stored key's group. A file's key has its group in the file.
ALTER TABLE postern_keys ADD COLUMN key_group TEXT NOT NULL DEFAULT '';
