-- +goose Up

-- These tables are explained in ../../sqlite/migrations.

CREATE TABLE postern.data_keys (
    id     bigint PRIMARY KEY,
    number bigint NOT NULL,
    sealed bytea NOT NULL,
    master text NOT NULL
);

CREATE TABLE postern.conversion (
    name      text COLLATE "C" PRIMARY KEY,
    first_key bigint NOT NULL,
    done_key  bigint NOT NULL,
    last_key  bigint NOT NULL
);
