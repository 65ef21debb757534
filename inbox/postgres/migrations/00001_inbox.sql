-- +goose Up

-- These are the tables of ../../sqlite/migrations, where they are explained.
-- Text in a key sorts by its bytes, as it does there.

-- The store's clock, in Unix milliseconds.
CREATE FUNCTION postern.now() RETURNS bigint LANGUAGE plpgsql
    AS 'BEGIN RETURN floor(date_part(''epoch'', clock_timestamp()) * 1000); END';

-- An object's events are released in order of seq, so values must not be cached.
CREATE SEQUENCE postern.event_ids CACHE 1;
CREATE SEQUENCE postern.object_ids;
CREATE SEQUENCE postern.route_ids;
-- Setting this is a write that takes no lock and leaves no dead row.
CREATE SEQUENCE postern.barrier;

CREATE TABLE postern.sources (
    id   bigint PRIMARY KEY DEFAULT nextval('postern.route_ids'),
    name text NOT NULL UNIQUE,
    salt bytea NOT NULL,
    used bigint NOT NULL DEFAULT 0
);

CREATE TABLE postern.former_names (
    name   text COLLATE "C" PRIMARY KEY,
    source bigint NOT NULL
);

CREATE TABLE postern.destinations (
    id           bigint PRIMARY KEY DEFAULT nextval('postern.route_ids'),
    source       bigint NOT NULL,
    name         text NOT NULL,
    former_name  text NOT NULL DEFAULT '',
    types        text NOT NULL,
    removed      bigint NOT NULL DEFAULT 0,
    wanted_until bigint NOT NULL DEFAULT 0,
    UNIQUE (source, name)
);

CREATE TABLE postern.marks (
    ref     bigint NOT NULL,
    seen_at bigint NOT NULL,
    kind    smallint NOT NULL,
    digest  bytea PRIMARY KEY
);

CREATE TABLE postern.objects (
    id         bigint PRIMARY KEY,
    source     bigint NOT NULL,
    sequence   bigint NOT NULL,
    rank       bigint NOT NULL,
    final      bigint NOT NULL,
    last_event bigint NOT NULL,
    updated_at bigint NOT NULL,
    kind       text NOT NULL,
    name       text NOT NULL,
    status     text NOT NULL
) WITH (fillfactor = 90);

CREATE TABLE postern.events (
    seq         bigint PRIMARY KEY,
    source      bigint NOT NULL,
    received_at bigint NOT NULL,
    object      bigint,
    sequence    bigint NOT NULL,
    rank        bigint NOT NULL,
    body_bytes  bigint NOT NULL,
    duplicates  bigint NOT NULL DEFAULT 0,
    digest      bytea NOT NULL,
    body_digest bytea NOT NULL,
    event_id    text NOT NULL,
    type        text NOT NULL,
    status      text NOT NULL,
    key_id      text NOT NULL,
    trace_id    text NOT NULL
);

CREATE TABLE postern.payloads (
    event        bigint PRIMARY KEY,
    content_type text NOT NULL,
    header       text NOT NULL,
    body         bytea NOT NULL
);

CREATE TABLE postern.variants (
    event       bigint NOT NULL,
    number      bigint NOT NULL,
    body_digest bytea NOT NULL,
    facts       text NOT NULL,
    body        bytea NOT NULL,
    PRIMARY KEY (event, number)
);

-- Each delivery leaves two dead rows here. Vacuum is started by their number,
-- runs without pauses, and does not lock the table to shorten it.
CREATE TABLE postern.queue (
    destination bigint NOT NULL,
    event       bigint NOT NULL,
    object      bigint,
    due_at      bigint,
    leased_at   bigint,
    attempts    bigint NOT NULL,
    failures    bigint NOT NULL DEFAULT 0,
    -- With destination first, the planner may read all of a destination's rows
    -- to find a set of events, since its statistics say that there are few.
    PRIMARY KEY (event, destination)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX queue_due ON postern.queue (destination, due_at, event) WHERE due_at IS NOT NULL AND leased_at IS NULL;
CREATE INDEX queue_leased ON postern.queue (destination, due_at) WHERE leased_at IS NOT NULL;
CREATE INDEX queue_object ON postern.queue (destination, object, event) WHERE object IS NOT NULL;

CREATE TABLE postern.outcomes (
    event       bigint NOT NULL,
    destination bigint NOT NULL,
    attempts    bigint NOT NULL,
    state       text NOT NULL,
    PRIMARY KEY (event, destination)
);
CREATE INDEX outcomes_dead ON postern.outcomes (destination) WHERE state = 'dead';

CREATE TABLE postern.handled (
    event       bigint NOT NULL,
    destination bigint NOT NULL,
    PRIMARY KEY (event, destination)
);

CREATE TABLE postern.attempts (
    event       bigint NOT NULL,
    destination bigint NOT NULL,
    number      bigint NOT NULL,
    started_at  bigint NOT NULL,
    duration    bigint NOT NULL,
    http_status bigint NOT NULL,
    error       text NOT NULL,
    response    text NOT NULL,
    PRIMARY KEY (event, destination, number)
);

CREATE TABLE postern.progress (
    object      bigint NOT NULL,
    destination bigint NOT NULL,
    rank        bigint NOT NULL,
    PRIMARY KEY (object, destination)
);

CREATE TABLE postern.nonces (
    signed_at  bigint NOT NULL,
    expires_at bigint NOT NULL,
    digest     bytea PRIMARY KEY,
    audience   text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);
CREATE INDEX nonces_expiry ON postern.nonces (expires_at);

CREATE TABLE postern.forgotten_nonces (
    audience  text COLLATE "C" PRIMARY KEY,
    signed_at bigint NOT NULL
);

CREATE TABLE postern.probe (
    id   bigint PRIMARY KEY,
    fill bytea NOT NULL
);

-- The copy from SQLite that filled these tables, if one did.
CREATE TABLE postern.copying (
    token    text PRIMARY KEY,
    finished bigint NOT NULL
);

-- Periodic jobs, which one node at a time does.
CREATE TABLE postern.duties (
    name       text PRIMARY KEY,
    holder     text NOT NULL,
    begun_at   bigint NOT NULL,
    held_until bigint NOT NULL
);
