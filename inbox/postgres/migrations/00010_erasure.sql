-- +goose Up

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table locks below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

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
ALTER TABLE postern.payloads ALTER body TYPE bytea, ALTER body SET STATISTICS 0,
    ALTER header TYPE text, ALTER header SET STATISTICS 0;
ALTER TABLE postern.variants ALTER body TYPE bytea, ALTER body SET STATISTICS 0,
    ALTER facts TYPE text, ALTER facts SET STATISTICS 0;
ALTER TABLE postern.rejections ALTER body TYPE bytea, ALTER body SET STATISTICS 0,
    ALTER header TYPE bytea, ALTER header SET STATISTICS 0, ALTER url TYPE text, ALTER url SET STATISTICS 0,
    ALTER detail TYPE text, ALTER detail SET STATISTICS 0;
ALTER TABLE postern.attempts ALTER response TYPE text, ALTER response SET STATISTICS 0,
    ALTER error TYPE text, ALTER error SET STATISTICS 0;
ALTER TABLE postern.filtered ALTER found TYPE text, ALTER found SET STATISTICS 0;
ALTER TABLE postern.alerts ALTER summary TYPE text, ALTER summary SET STATISTICS 0;
ALTER TABLE postern.findings ALTER error TYPE text, ALTER error SET STATISTICS 0;
ALTER TABLE postern.entries ALTER data TYPE text, ALTER data SET STATISTICS 0;
ALTER TABLE postern.provider_apis ALTER error TYPE text, ALTER error SET STATISTICS 0;
