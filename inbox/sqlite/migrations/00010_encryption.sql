-- +goose Up

-- The keys that encrypt payloads. internal/store/codec describes what they encrypt.
-- The key with the highest number encrypts new rows.
CREATE TABLE postern_data_keys (
    id     INTEGER PRIMARY KEY,
    number INTEGER NOT NULL,
    sealed BLOB NOT NULL,
    master TEXT NOT NULL -- the fingerprint of the key that sealed it
) STRICT;

-- How far each table's plain rows have been encrypted, by the first column of its
-- primary key. They lie above first_key, up to last_key. This table is empty
-- while any node writes plain text.
CREATE TABLE postern_conversion (
    name      TEXT PRIMARY KEY,
    first_key INTEGER NOT NULL,
    done_key  INTEGER NOT NULL,
    last_key  INTEGER NOT NULL
) STRICT;
