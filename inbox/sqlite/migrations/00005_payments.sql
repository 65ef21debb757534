-- +goose Up

-- unread says what remains to be done with an event after it is acknowledged:
--   0 nothing.
--   1 it is new. It is still to be indexed, and read for reports about payments.
--   2 it is history, and is indexed. It was stored while its source described no
--     payments. It will be read if that changes, and nothing in it is announced.
--   3 it is history from before this format, and is not yet indexed.
ALTER TABLE postern_events ADD COLUMN unread INTEGER NOT NULL DEFAULT 3;
CREATE INDEX postern_events_unread ON postern_events (source, unread, seq) WHERE unread > 0;

-- Set for a payment message. It is stored like an event, so that it has the same
-- queue, retries and dead letters. Its sequence is the payment's version.
ALTER TABLE postern_events ADD COLUMN is_message INTEGER NOT NULL DEFAULT 0;

-- A suspect duplicate is read for reports too. The values are those above.
ALTER TABLE postern_variants ADD COLUMN unread INTEGER NOT NULL DEFAULT 3;
CREATE INDEX postern_variants_unread ON postern_variants (event) WHERE unread > 0 AND state <> '';

-- The provider's signed time of an event, or 0. For an object it is the time of
-- its status, and in progress it is the latest time that was delivered.
ALTER TABLE postern_events ADD COLUMN happened_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE postern_objects ADD COLUMN happened_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE postern_progress ADD COLUMN happened_at INTEGER NOT NULL DEFAULT 0;
-- The highest version of the payment that the destination has been sent.
-- The row of destination 0 holds the rank that a reconciler or operator has found.
ALTER TABLE postern_progress ADD COLUMN version INTEGER NOT NULL DEFAULT 0;

-- messages_since is when a destination began to take payment messages, or 0 if it
-- takes raw events. Its patterns are then in message_types, and types holds one
-- that matches no event, so that no version of Postern queues a raw event for it.
-- The events up to missed_until were stored before that time and were still unread.
ALTER TABLE postern_destinations ADD COLUMN messages_since INTEGER NOT NULL DEFAULT 0;
ALTER TABLE postern_destinations ADD COLUMN message_types TEXT NOT NULL DEFAULT '[]';
ALTER TABLE postern_destinations ADD COLUMN missed_until INTEGER NOT NULL DEFAULT 0;

-- Set while a binary receives the source's events. A library that only delivers
-- them may lack the source's settings, so it must not read them into payments.
ALTER TABLE postern_sources ADD COLUMN read_by_binary INTEGER NOT NULL DEFAULT 0;

-- Whoever changes a payment or an order first locks this table's one row.
CREATE TABLE postern_ledger_lock (
    id INTEGER PRIMARY KEY
) STRICT;

-- Payments are never pruned. id is a row of objects, by which the payment's messages
-- are queued in order. That is the object with the payment's id, or else a row that
-- was made for the payment and has no events. If the provider's own object appears
-- later, the payment is listed under that one.
CREATE TABLE postern_payments (
    id           INTEGER PRIMARY KEY,
    listed       INTEGER NOT NULL,
    source       INTEGER NOT NULL,
    provider     TEXT NOT NULL,
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,    -- the provider's id
    record       TEXT NOT NULL,    -- JSON; the columns from scope to refunded_currency are copies for queries
    checksum     INTEGER NOT NULL, -- of record
    entries      INTEGER NOT NULL, -- the number of its latest entry
    scope        TEXT NOT NULL,    -- its source's order_scope
    order_id     TEXT NOT NULL,
    outcome      TEXT NOT NULL,
    review       TEXT NOT NULL,
    flags        TEXT NOT NULL,    -- each between commas, as in ",short,test,"
    open         INTEGER NOT NULL, -- set while it can become stuck
    has_credit   INTEGER NOT NULL,
    currency     TEXT NOT NULL,    -- as received, or as priced if nothing was
    received     TEXT NOT NULL,    -- a decimal in that currency, or empty
    refunded     TEXT NOT NULL,
    refunded_currency TEXT NOT NULL,
    conflict     TEXT NOT NULL,    -- the status that contradicts its outcome, until an operator decides
    due_at       INTEGER NOT NULL, -- when its wait for an order id ends, or 0
    created_at   INTEGER NOT NULL,
    dated_at     INTEGER NOT NULL, -- when it was first reported paid, or else created_at
    updated_at   INTEGER NOT NULL
) STRICT;
CREATE INDEX postern_payments_name ON postern_payments (name);
CREATE INDEX postern_payments_order ON postern_payments (order_id) WHERE order_id <> '';
CREATE INDEX postern_payments_dated ON postern_payments (dated_at);
CREATE INDEX postern_payments_moved ON postern_payments (listed) WHERE listed <> id;
CREATE INDEX postern_payments_review ON postern_payments (source, id) WHERE review <> '';
CREATE INDEX postern_payments_conflict ON postern_payments (source, id) WHERE conflict <> '';
CREATE INDEX postern_payments_open ON postern_payments (source, created_at) WHERE open = 1;
CREATE INDEX postern_payments_due ON postern_payments (source, due_at) WHERE due_at > 0;

-- A payment's history. kind is one of these, and says what data holds:
--   report    a report, as JSON. event is our id of its event, if it has one.
--   message   the message's type, version and credit, as JSON. event is its id.
--   accepted  the operator's reason.
CREATE TABLE postern_entries (
    payment  INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    event    TEXT NOT NULL,
    actor    TEXT NOT NULL,
    data     TEXT NOT NULL,
    checksum INTEGER NOT NULL, -- of data
    PRIMARY KEY (payment, number)
) STRICT, WITHOUT ROWID;

-- The index of the ids that are not columns of payments. payment is 0 if there is
-- none. kind says what term and ref are:
--   1 a provider's event id, and events.seq. After pruning that may name another row.
--   2 a transaction hash, in lower case and without 0x. ref is 0.
--   3 the name of an object under which no payment is listed, and objects.id.
--   4 the id of a payment message, and events.seq.
CREATE TABLE postern_terms (
    term    TEXT NOT NULL,
    kind    INTEGER NOT NULL,
    payment INTEGER NOT NULL,
    ref     INTEGER NOT NULL,
    PRIMARY KEY (term, kind, payment, ref)
) STRICT, WITHOUT ROWID;

-- What apps expect to be paid. source is 0, and payment_id is empty, unless given.
CREATE TABLE postern_orders (
    order_id   TEXT NOT NULL,
    scope      TEXT NOT NULL,
    amount     TEXT NOT NULL,
    currency   TEXT NOT NULL,
    source     INTEGER NOT NULL,
    payment_id TEXT NOT NULL,
    revision   INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (order_id, scope)
) STRICT, WITHOUT ROWID;
CREATE INDEX postern_orders_payment ON postern_orders (payment_id) WHERE payment_id <> '';

-- The statuses of objects whose history cannot be read from stored events: some were
-- pruned or erased first, or a reconciler or an operator gave the status. They keep
-- a payment that was paid long ago from being announced. gap is one of these:
--   0 all of the object's events are there.
--   1 some are missing.
--   2 some are missing, the object has ended, and only its last status is known.
CREATE TABLE postern_former_statuses (
    name   TEXT NOT NULL,
    source INTEGER NOT NULL,
    kind   TEXT NOT NULL,
    status TEXT NOT NULL,
    gap    INTEGER NOT NULL,
    PRIMARY KEY (name, source, kind, status)
) STRICT, WITHOUT ROWID;
CREATE INDEX postern_former_statuses_gap ON postern_former_statuses (source) WHERE gap > 0;
INSERT INTO postern_former_statuses
    SELECT o.name, o.source, o.kind, o.status, max(CASE WHEN coalesce(e.kept, 0) < o.sequence THEN 1 + o.final ELSE 0 END)
    FROM postern_objects o
    LEFT JOIN (SELECT object, count(*) AS kept FROM postern_events WHERE erased_at = 0 GROUP BY object) e ON e.object = o.id
    WHERE o.status <> '' AND (coalesce(e.kept, 0) < o.sequence
        OR EXISTS (SELECT 1 FROM postern_findings f WHERE f.object = o.id AND f.status = o.status))
    GROUP BY 1, 2, 3, 4;
