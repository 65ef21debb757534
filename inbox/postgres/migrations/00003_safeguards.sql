-- +goose Up

-- These are the tables of ../../sqlite/migrations, where they are explained.

CREATE TABLE postern.seed (
    seed bytea PRIMARY KEY
);

CREATE TABLE postern.registrations (
    process    bigint PRIMARY KEY,
    generation bigint NOT NULL
);

-- Every transaction asks this. As a function, it is planned only once.
CREATE FUNCTION postern.generation(bigint) RETURNS bigint LANGUAGE plpgsql
    AS 'BEGIN RETURN coalesce((SELECT generation FROM postern.registrations WHERE process = $1), 0); END';

CREATE TABLE postern.losses (
    noticed_at bigint PRIMARY KEY,
    cause      text NOT NULL
);

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table locks below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

-- Their reads do not hold it, and lock tables in any order. So this takes all tables or
-- none, and lets go before a deadlock is detected. The weaker lock first ends any autovacuum.
LOCK TABLE postern.payloads, postern.outcomes, postern.queue, postern.variants, postern.key_use,
    postern.rejections, postern.keys IN SHARE UPDATE EXCLUSIVE MODE;
-- +goose StatementBegin
DO $$
BEGIN
    SET LOCAL lock_timeout = '50ms';
    LOOP
        BEGIN
            LOCK TABLE postern.payloads, postern.outcomes, postern.queue, postern.variants, postern.key_use,
                postern.rejections, postern.keys;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.05);
        END;
    END LOOP;
    SET LOCAL lock_timeout TO DEFAULT;
END $$;
-- +goose StatementEnd

ALTER TABLE postern.payloads ADD COLUMN checksum bigint NOT NULL DEFAULT 0;

ALTER TABLE postern.outcomes ADD COLUMN damaged bigint NOT NULL DEFAULT 0;
CREATE INDEX outcomes_damaged ON postern.outcomes (event) WHERE damaged = 1 AND state = 'dead';

ALTER TABLE postern.queue ADD COLUMN waiting_since bigint NOT NULL DEFAULT 0;

ALTER TABLE postern.variants ADD COLUMN state text NOT NULL DEFAULT '';
ALTER TABLE postern.variants ADD COLUMN differs text NOT NULL DEFAULT '';
ALTER TABLE postern.variants ADD COLUMN own_digest bytea NOT NULL DEFAULT '';
ALTER TABLE postern.variants ADD COLUMN checksum bigint NOT NULL DEFAULT 0;
CREATE INDEX variants_suspect ON postern.variants (event) WHERE state = 'suspect';

CREATE TABLE postern.pruned (
    event      bigint NOT NULL,
    body_check bigint NOT NULL,
    PRIMARY KEY (event, body_check)
);

-- These columns are explained in ../../sqlite/migrations. Each has a default, for
-- the nodes of the version before, while they are being replaced.

ALTER TABLE postern.key_use ADD COLUMN last_refused bigint NOT NULL DEFAULT 0;

ALTER TABLE postern.rejections ADD COLUMN expired_key text COLLATE "C" NOT NULL DEFAULT '';
UPDATE postern.rejections SET expired_key = split_part(detail, '"', 2)
    WHERE reason = 'expired_key' AND detail LIKE 'signed with key "%"%';
CREATE INDEX rejections_expired_key ON postern.rejections (source, expired_key) WHERE expired_key <> '';

ALTER TABLE postern.keys ADD COLUMN key_group text NOT NULL DEFAULT '';
