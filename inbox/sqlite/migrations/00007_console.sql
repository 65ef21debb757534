-- +goose Up

-- The console's forms that were sent lately, so that each is carried out once.
-- result is empty until the action has ended.
CREATE TABLE postern_submissions (
    digest     BLOB PRIMARY KEY,
    result     TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

-- Who set the hold.
ALTER TABLE postern_holds ADD COLUMN actor TEXT NOT NULL DEFAULT '';
