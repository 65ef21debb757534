-- +goose Up

-- The random key from which the receipt of the row's latest lease is made. It is
-- empty unless a consumer that pulls took that lease.
ALTER TABLE postern_queue ADD COLUMN lease_key TEXT NOT NULL DEFAULT '';
