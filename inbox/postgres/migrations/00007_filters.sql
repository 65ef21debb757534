-- +goose Up

-- These are the tables of ../../sqlite/migrations, where they are explained.

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table lock below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

ALTER TABLE postern.destinations ADD COLUMN conditions text NOT NULL DEFAULT '';

CREATE TABLE postern.filtered (
    event       bigint NOT NULL,
    destination bigint NOT NULL,
    payment     bigint NOT NULL,
    wanted      text NOT NULL,
    found       text NOT NULL,
    PRIMARY KEY (event, destination)
);
CREATE INDEX filtered_payment ON postern.filtered (payment) WHERE payment <> 0;
