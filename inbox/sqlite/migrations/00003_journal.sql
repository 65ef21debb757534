-- +goose Up

-- Marks are filed by shards, in turn: a shard is the first 14 bits of a digest.
-- This is how many had ever been filed when the row's own marks were added, so
-- that a restart need not hold, or file again, those that have been since.
ALTER TABLE postern_journal ADD COLUMN filed INTEGER NOT NULL DEFAULT 0;
