-- +goose Up

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table locks below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

-- This keeps them from deadlocking with reads, as 00003_safeguards.sql explains.
LOCK TABLE postern.payloads, postern.variants, postern.rejections, postern.attempts, postern.filtered,
    postern.alerts, postern.findings, postern.entries, postern.provider_apis IN SHARE UPDATE EXCLUSIVE MODE;
-- +goose StatementBegin
DO $$
BEGIN
    SET LOCAL lock_timeout = '50ms';
    LOOP
        BEGIN
            LOCK TABLE postern.payloads, postern.variants, postern.rejections, postern.attempts, postern.filtered,
                postern.alerts, postern.findings, postern.entries, postern.provider_apis;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.05);
        END;
    END LOOP;
    SET LOCAL lock_timeout TO DEFAULT;
END $$;
-- +goose StatementEnd

-- These three tables are explained in ../../sqlite/migrations.
CREATE TABLE postern.wipes (
    token text PRIMARY KEY
);
INSERT INTO postern.wipes SELECT 'earlier' WHERE EXISTS (SELECT 1 FROM postern.audit WHERE action = 'events.erase');

CREATE TABLE postern.erased_bodies (
    digest bytea NOT NULL,
    source bigint NOT NULL,
    PRIMARY KEY (digest, source)
);
INSERT INTO postern.erased_bodies SELECT DISTINCT body_digest, source FROM postern.events WHERE erased_at <> 0 AND body_bytes > 0;

CREATE TABLE postern.restores (
    noticed_at     bigint PRIMARY KEY,
    cause          text NOT NULL,
    last_record_at bigint NOT NULL,
    handled_at     bigint NOT NULL
);

-- One row, which names the transaction that wrote it, its own table, and the server's
-- timeline (empty until a node has looked). Loading a dump writes the row anew, so that
-- its xmin and tableoid no longer agree with it. A failover and pg_upgrade keep both.
CREATE TABLE postern.origin (
    id         bigint PRIMARY KEY,
    written_by bigint NOT NULL,
    table_oid  bigint NOT NULL,
    timeline   text NOT NULL
);
-- Each migration had a transaction of its own. If their rows now share one, they come from a dump.
INSERT INTO postern.origin
    SELECT 1, CASE WHEN count(*) > 1 AND count(DISTINCT xmin::text) = 1 THEN 0 ELSE txid_current() % 4294967296 END,
        'postern.origin'::regclass::oid::bigint, ''
    FROM postern.migrations;

-- ANALYZE would copy values of these columns into pg_statistic, where no erasure reaches
-- them. Setting a column to the type that it has drops its statistics, and rewrites nothing.
-- +goose StatementBegin
DO $$
DECLARE
    c record;
BEGIN
    FOR c IN SELECT attrelid::regclass AS relation, attname, atttypid::regtype AS type FROM pg_attribute
        JOIN (VALUES ('payloads', 'body'), ('payloads', 'header'), ('variants', 'body'), ('variants', 'facts'),
            ('rejections', 'body'), ('rejections', 'header'), ('rejections', 'url'), ('rejections', 'detail'),
            ('attempts', 'response'), ('attempts', 'error'), ('filtered', 'found'), ('alerts', 'summary'),
            ('findings', 'error'), ('entries', 'data'), ('provider_apis', 'error')) AS named (relname, name)
        ON attrelid = ('postern.' || relname)::regclass AND attname = name
    LOOP
        BEGIN
            EXECUTE format('ALTER TABLE %s ALTER %I TYPE %s', c.relation, c.attname, c.type);
        EXCEPTION WHEN feature_not_supported THEN
            -- A user's own view has the column. That must not keep the store from opening.
            NULL;
        END;
        EXECUTE format('ALTER TABLE %s ALTER %I SET STATISTICS 0', c.relation, c.attname);
    END LOOP;
END $$;
-- +goose StatementEnd
