-- +goose Up

-- These columns are explained in ../../sqlite/migrations. Each has a default, for
-- the nodes of the version before, while they are being replaced.

ALTER TABLE postern.key_use ADD COLUMN last_refused bigint NOT NULL DEFAULT 0;

ALTER TABLE postern.rejections ADD COLUMN expired_key text COLLATE "C" NOT NULL DEFAULT '';
UPDATE postern.rejections SET expired_key = split_part(detail, '"', 2)
    WHERE reason = 'expired_key' AND detail LIKE 'signed with key "%"%';
CREATE INDEX rejections_expired_key ON postern.rejections (source, expired_key) WHERE expired_key <> '';

ALTER TABLE postern.keys ADD COLUMN key_group text NOT NULL DEFAULT '';
