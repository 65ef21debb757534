-- +goose Up

-- These are the tables of ../../sqlite/migrations, where they are explained.

-- Running nodes hold this lock shared in each transaction. Taking it first keeps
-- the table locks below from deadlocking with theirs.
SELECT pg_advisory_xact_lock(x'706f737465726e'::bigint);

-- This keeps them from deadlocking with reads, as 00003_safeguards.sql explains.
LOCK TABLE postern.events, postern.variants, postern.objects, postern.progress, postern.destinations,
    postern.sources IN SHARE UPDATE EXCLUSIVE MODE;
-- +goose StatementBegin
DO $$
BEGIN
    SET LOCAL lock_timeout = '50ms';
    LOOP
        BEGIN
            LOCK TABLE postern.events, postern.variants, postern.objects, postern.progress, postern.destinations,
                postern.sources;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.05);
        END;
    END LOOP;
    SET LOCAL lock_timeout TO DEFAULT;
END $$;
-- +goose StatementEnd

ALTER TABLE postern.events ADD COLUMN unread bigint NOT NULL DEFAULT 3;
-- What nodes of the version before store from now on is new, and not history.
ALTER TABLE postern.events ALTER COLUMN unread SET DEFAULT 1;
CREATE INDEX events_unread ON postern.events (source, unread, seq) WHERE unread > 0;

ALTER TABLE postern.events ADD COLUMN is_message bigint NOT NULL DEFAULT 0;

ALTER TABLE postern.variants ADD COLUMN unread bigint NOT NULL DEFAULT 3;
ALTER TABLE postern.variants ALTER COLUMN unread SET DEFAULT 1;
CREATE INDEX variants_unread ON postern.variants (event) WHERE unread > 0 AND state <> '';

ALTER TABLE postern.events ADD COLUMN happened_at bigint NOT NULL DEFAULT 0;
ALTER TABLE postern.objects ADD COLUMN happened_at bigint NOT NULL DEFAULT 0;
ALTER TABLE postern.progress ADD COLUMN happened_at bigint NOT NULL DEFAULT 0;
ALTER TABLE postern.progress ADD COLUMN version bigint NOT NULL DEFAULT 0;

ALTER TABLE postern.destinations ADD COLUMN messages_since bigint NOT NULL DEFAULT 0;
ALTER TABLE postern.destinations ADD COLUMN message_types text NOT NULL DEFAULT '[]';
ALTER TABLE postern.destinations ADD COLUMN missed_until bigint NOT NULL DEFAULT 0;

ALTER TABLE postern.sources ADD COLUMN read_by_binary bigint NOT NULL DEFAULT 0;

CREATE TABLE postern.ledger_lock (
    id bigint PRIMARY KEY
);

CREATE TABLE postern.payments (
    id           bigint PRIMARY KEY,
    listed       bigint NOT NULL,
    source       bigint NOT NULL,
    provider     text NOT NULL,
    kind         text NOT NULL,
    name         text COLLATE "C" NOT NULL,
    record       text NOT NULL,
    checksum     bigint NOT NULL,
    entries      bigint NOT NULL,
    scope        text COLLATE "C" NOT NULL,
    order_id     text COLLATE "C" NOT NULL,
    outcome      text NOT NULL,
    review       text NOT NULL,
    flags        text NOT NULL,
    open         bigint NOT NULL,
    has_credit   bigint NOT NULL,
    currency     text NOT NULL,
    received     text NOT NULL,
    refunded     text NOT NULL,
    refunded_currency text NOT NULL,
    conflict     text NOT NULL,
    due_at       bigint NOT NULL,
    created_at   bigint NOT NULL,
    dated_at     bigint NOT NULL,
    updated_at   bigint NOT NULL
);
CREATE INDEX payments_name ON postern.payments (name);
CREATE INDEX payments_order ON postern.payments (order_id) WHERE order_id <> '';
CREATE INDEX payments_dated ON postern.payments (dated_at);
CREATE INDEX payments_moved ON postern.payments (listed) WHERE listed <> id;
CREATE INDEX payments_review ON postern.payments (source, id) WHERE review <> '';
CREATE INDEX payments_conflict ON postern.payments (source, id) WHERE conflict <> '';
CREATE INDEX payments_open ON postern.payments (source, created_at) WHERE open = 1;
CREATE INDEX payments_due ON postern.payments (source, due_at) WHERE due_at > 0;

CREATE TABLE postern.entries (
    payment  bigint NOT NULL,
    number   bigint NOT NULL,
    at       bigint NOT NULL,
    kind     text NOT NULL,
    event    text NOT NULL,
    actor    text NOT NULL,
    data     text NOT NULL,
    checksum bigint NOT NULL,
    PRIMARY KEY (payment, number)
);

CREATE TABLE postern.terms (
    term    text COLLATE "C" NOT NULL,
    kind    bigint NOT NULL,
    payment bigint NOT NULL,
    ref     bigint NOT NULL,
    PRIMARY KEY (term, kind, payment, ref)
);

CREATE TABLE postern.orders (
    order_id   text COLLATE "C" NOT NULL,
    scope      text COLLATE "C" NOT NULL,
    amount     text NOT NULL,
    currency   text NOT NULL,
    source     bigint NOT NULL,
    payment_id text COLLATE "C" NOT NULL,
    revision   bigint NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    PRIMARY KEY (order_id, scope)
);
CREATE INDEX orders_payment ON postern.orders (payment_id) WHERE payment_id <> '';

CREATE TABLE postern.former_statuses (
    name   text COLLATE "C" NOT NULL,
    source bigint NOT NULL,
    kind   text COLLATE "C" NOT NULL,
    status text COLLATE "C" NOT NULL,
    gap    bigint NOT NULL,
    PRIMARY KEY (name, source, kind, status)
);
CREATE INDEX former_statuses_gap ON postern.former_statuses (source) WHERE gap > 0;
INSERT INTO postern.former_statuses
    SELECT o.name, o.source, o.kind, o.status, max(CASE WHEN coalesce(e.kept, 0) < o.sequence THEN 1 + o.final ELSE 0 END)
    FROM postern.objects o
    LEFT JOIN (SELECT object, count(*) AS kept FROM postern.events WHERE erased_at = 0 GROUP BY object) e ON e.object = o.id
    WHERE o.status <> '' AND (coalesce(e.kept, 0) < o.sequence
        OR EXISTS (SELECT 1 FROM postern.findings f WHERE f.object = o.id AND f.status = o.status))
    GROUP BY 1, 2, 3, 4;
