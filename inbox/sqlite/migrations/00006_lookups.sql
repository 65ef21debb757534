-- +goose Up

-- ask_at is when the provider's API is next asked about the payment, or 0. While a
-- node is asking, ask_lease is its token, and ask_at is the end of its lease.
-- ask_rank is 1 if a message waits for the answer, and otherwise 2.
-- A payment whose due_at is -1 waits for that answer before it is announced.
ALTER TABLE postern_payments ADD COLUMN ask_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE postern_payments ADD COLUMN ask_rank INTEGER NOT NULL DEFAULT 0;
ALTER TABLE postern_payments ADD COLUMN ask_lease INTEGER NOT NULL DEFAULT 0;
CREATE INDEX postern_payments_ask ON postern_payments (source, ask_rank, ask_at) WHERE ask_at > 0;
CREATE INDEX postern_orders_updated ON postern_orders (updated_at) WHERE payment_id <> '';

-- The ids that are to be looked up, apart from those of payments. rank is one of these:
--   0 it has been answered, and is kept for a moment, so that repeats are spaced out.
--   1 its payment or its order is known, or a signed event has named it.
--   2 it is the payment_id of a registered order, and request is empty.
--   3 it is unknown, and has not been answered yet. Anyone may have made it up.
--   4 it is unknown, and is asked for again in case the API was behind.
-- due_at and lease are like ask_at and ask_lease above. again is set if the id has
-- been named once more during the lease.
CREATE TABLE postern_hints (
    source        INTEGER NOT NULL,
    request       TEXT NOT NULL,
    name          TEXT NOT NULL,
    account       TEXT NOT NULL,
    rank          INTEGER NOT NULL,
    due_at        INTEGER NOT NULL,
    lease         INTEGER NOT NULL,
    again         INTEGER NOT NULL,
    answers       INTEGER NOT NULL, -- since it was last named
    failing_since INTEGER NOT NULL,
    asked_at      INTEGER NOT NULL,
    created_at    INTEGER NOT NULL,
    PRIMARY KEY (source, name, request)
) STRICT, WITHOUT ROWID;
CREATE INDEX postern_hints_due ON postern_hints (source, rank, due_at);

-- What all nodes know about one source's API.
CREATE TABLE postern_provider_apis (
    source        INTEGER PRIMARY KEY,
    next_at       INTEGER NOT NULL, -- the rate limit allows the next request at this time
    unknown_at    INTEGER NOT NULL, -- the same for the share of the limit that unknown ids get
    paused_until  INTEGER NOT NULL, -- as the API has asked
    probe_at      INTEGER NOT NULL, -- while the API is down, when one request may try it; else 0
    failing_since INTEGER NOT NULL,
    failed_at     INTEGER NOT NULL,
    failures      INTEGER NOT NULL,
    denied        INTEGER NOT NULL, -- set if the latest failure was a wrong key
    error         TEXT NOT NULL,
    found_at      INTEGER NOT NULL, -- when the API last described an object
    orders_until  INTEGER NOT NULL  -- the orders that were registered up to this time have hints
) STRICT;

-- Where the API's answers are a source's events, this lists the states that each
-- payment has had. A payment that returns to an earlier state gets a new event.
CREATE TABLE postern_answers (
    source   INTEGER NOT NULL,
    name     TEXT NOT NULL,    -- the payment's kind and id
    number   INTEGER NOT NULL,
    digest   TEXT NOT NULL,
    asked_at INTEGER NOT NULL,
    PRIMARY KEY (source, name, number)
) STRICT, WITHOUT ROWID;
