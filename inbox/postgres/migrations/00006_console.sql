-- +goose Up

-- These are the tables of ../../sqlite/migrations, where they are explained.

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table locks below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

-- This keeps them from deadlocking with reads, as 00003_safeguards.sql explains.
LOCK TABLE postern.holds, postern.keys, postern.audit, postern.events, postern.alerts IN SHARE UPDATE EXCLUSIVE MODE;
-- +goose StatementBegin
DO $$
BEGIN
    SET LOCAL lock_timeout = '50ms';
    LOOP
        BEGIN
            LOCK TABLE postern.holds, postern.keys, postern.audit, postern.events, postern.alerts;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.05);
        END;
    END LOOP;
    SET LOCAL lock_timeout TO DEFAULT;
END $$;
-- +goose StatementEnd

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
