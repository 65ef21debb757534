-- +goose Up

-- The console's forms that were sent lately, so that each is carried out once.
-- result is empty until the action has ended.
CREATE TABLE postern_submissions (
    digest     BLOB PRIMARY KEY,
    result     TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- Who set the hold.
ALTER TABLE postern_holds ADD COLUMN actor TEXT NOT NULL DEFAULT '';

-- The latest end that a rotation, or undoing one, may give to a key that has
-- been rotated out. Nothing says who chose the ends that are already stored, so
-- they count as an operator's.
ALTER TABLE postern_keys ADD COLUMN end_limit INTEGER NOT NULL DEFAULT 0;
UPDATE postern_keys SET end_limit = not_after WHERE rotated_at <> 0;

-- The source that a record is about, where its subject does not say.
ALTER TABLE postern_audit ADD COLUMN source TEXT NOT NULL DEFAULT '';

-- A search says how many payloads it could not read.
CREATE INDEX postern_events_erased ON postern_events (seq) WHERE erased_at <> 0;

-- about is JSON that names what an alert concerns. clears says in words when
-- the alert ends, and clears_at is that time, or 0 if it is not known.
ALTER TABLE postern_alerts ADD COLUMN about TEXT NOT NULL DEFAULT '{}';
ALTER TABLE postern_alerts ADD COLUMN clears TEXT NOT NULL DEFAULT '';
ALTER TABLE postern_alerts ADD COLUMN clears_at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX postern_alerts_uid ON postern_alerts (uid);

-- How sending to each alert channel has gone. A time of 0 is none.
CREATE TABLE postern_channels (
    name          TEXT PRIMARY KEY,
    sent_at       INTEGER NOT NULL,
    failing_since INTEGER NOT NULL,
    error         TEXT NOT NULL,
    given_up      INTEGER NOT NULL -- in the latest run of failures
) STRICT;

-- The keys or the tokens in each node's configuration file, as JSON, so that a
-- change gets an audit record. The node '' has the last recorded version of each.
CREATE TABLE postern_file_states (
    kind    TEXT NOT NULL,
    node    TEXT NOT NULL,
    items   TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (kind, node)
) STRICT;

-- One row, which salts the tags of the tokens there.
CREATE TABLE postern_file_salt (salt TEXT PRIMARY KEY) STRICT;
