-- +goose Up

-- When a genuine request was last refused because the key was outside its dates.
ALTER TABLE postern_key_use ADD COLUMN last_refused INTEGER NOT NULL DEFAULT 0;

-- The key that signed a request and was outside its dates. The request can be
-- recovered only until that key is retired. It is empty for other requests.
ALTER TABLE postern_rejections ADD COLUMN expired_key TEXT NOT NULL DEFAULT '';
-- The detail of such a request starts: signed with key "v1"
UPDATE postern_rejections SET expired_key = substr(detail, 18, instr(substr(detail, 18), '"') - 1)
    WHERE reason = 'expired_key' AND detail GLOB 'signed with key "*"*';
CREATE INDEX postern_rejections_expired_key ON postern_rejections (source, expired_key) WHERE expired_key <> '';

-- A stored key's group. A file's key has its group in the file.
ALTER TABLE postern_keys ADD COLUMN key_group TEXT NOT NULL DEFAULT '';
