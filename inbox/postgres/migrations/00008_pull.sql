-- +goose Up

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table lock below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

-- This column is explained in ../../sqlite/migrations.
ALTER TABLE postern.queue ADD COLUMN lease_key text NOT NULL DEFAULT '';
