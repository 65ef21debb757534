-- +goose Up

-- These are the tables of ../../sqlite/migrations, where they are explained.

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table locks below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

ALTER TABLE postern.payments ADD COLUMN ask_at bigint NOT NULL DEFAULT 0;
ALTER TABLE postern.payments ADD COLUMN ask_rank bigint NOT NULL DEFAULT 0;
ALTER TABLE postern.payments ADD COLUMN ask_lease bigint NOT NULL DEFAULT 0;
CREATE INDEX payments_ask ON postern.payments (source, ask_rank, ask_at) WHERE ask_at > 0;
CREATE INDEX orders_updated ON postern.orders (updated_at) WHERE payment_id <> '';

CREATE TABLE postern.hints (
    source        bigint NOT NULL,
    request       text NOT NULL,
    name          text COLLATE "C" NOT NULL,
    account       text NOT NULL,
    rank          bigint NOT NULL,
    due_at        bigint NOT NULL,
    lease         bigint NOT NULL,
    again         bigint NOT NULL,
    answers       bigint NOT NULL,
    failing_since bigint NOT NULL,
    asked_at      bigint NOT NULL,
    created_at    bigint NOT NULL,
    PRIMARY KEY (source, name, request)
);
CREATE INDEX hints_due ON postern.hints (source, rank, due_at);

CREATE TABLE postern.provider_apis (
    source        bigint PRIMARY KEY,
    next_at       bigint NOT NULL,
    unknown_at    bigint NOT NULL,
    paused_until  bigint NOT NULL,
    probe_at      bigint NOT NULL,
    failing_since bigint NOT NULL,
    failed_at     bigint NOT NULL,
    failures      bigint NOT NULL,
    denied        bigint NOT NULL,
    error         text NOT NULL,
    found_at      bigint NOT NULL,
    orders_until  bigint NOT NULL
);

CREATE TABLE postern.answers (
    source   bigint NOT NULL,
    name     text NOT NULL,
    number   bigint NOT NULL,
    digest   text NOT NULL,
    asked_at bigint NOT NULL,
    PRIMARY KEY (source, name, number)
);
