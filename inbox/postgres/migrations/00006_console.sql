-- +goose Up

-- These are the tables of ../../sqlite/migrations, where they are explained.

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table locks below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

CREATE TABLE postern.submissions (
    digest     bytea PRIMARY KEY,
    result     text NOT NULL,
    expires_at bigint NOT NULL
);

ALTER TABLE postern.holds ADD COLUMN actor text NOT NULL DEFAULT '';

ALTER TABLE postern.keys ADD COLUMN end_limit bigint NOT NULL DEFAULT 0;
UPDATE postern.keys SET end_limit = not_after WHERE rotated_at <> 0;

ALTER TABLE postern.audit ADD COLUMN source text NOT NULL DEFAULT '';

CREATE INDEX events_erased ON postern.events (seq) WHERE erased_at <> 0;

ALTER TABLE postern.alerts
    ADD COLUMN about text NOT NULL DEFAULT '{}',
    ADD COLUMN clears text NOT NULL DEFAULT '',
    ADD COLUMN clears_at bigint NOT NULL DEFAULT 0;
CREATE INDEX alerts_uid ON postern.alerts (uid);

CREATE TABLE postern.channels (
    name          text COLLATE "C" PRIMARY KEY,
    sent_at       bigint NOT NULL,
    failing_since bigint NOT NULL,
    error         text NOT NULL,
    given_up      bigint NOT NULL
);

CREATE TABLE postern.file_states (
    kind    text COLLATE "C" NOT NULL,
    node    text COLLATE "C" NOT NULL,
    items   text NOT NULL,
    seen_at bigint NOT NULL,
    PRIMARY KEY (kind, node)
);

CREATE TABLE postern.file_salt (salt text COLLATE "C" PRIMARY KEY);
