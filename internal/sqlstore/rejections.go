package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
)

// rejectionPart bounds the bytes of one job, so that arrivals never wait long behind it.
const rejectionPart = 256 << 10

var insertRejection = newInserter(`INSERT OR FAIL INTO rejections`,
	`source, received_at, bytes, sender text, reason text, detail text, trace_id text, url text,
	body_bytes, header bytea, body bytea, expired_key text`, ``)

// KeepRejections stores some of one source's. It returns how many of them it did.
func (s *Store) KeepRejections(ctx context.Context, name string, all []model.Rejection) (kept int, err error) {
	for kept < len(all) {
		end := kept
		for size := 0; end < len(all) && size < rejectionPart; end++ {
			size += all[end].Bytes
		}
		part := all[kept:end]
		if err := s.do(ctx, together, &job{run: func(t *tx) error {
			source, err := t.source(name)
			if err != nil {
				return err
			}
			for _, r := range part {
				if err := t.takeRoom(r.Bytes); err != nil {
					return err
				}
				t.insert(insertRejection, source.id, r.ReceivedAt.UnixMilli(), int64(r.Bytes), r.Sender, r.Reason,
					clean(r.Detail, maxDetail), r.TraceID, clean(r.URL, len(r.URL)), int64(r.BodyBytes),
					emptyIfNil(r.Header), emptyIfNil(r.Body), clean(r.ExpiredKey, maxLabel))
			}
			return t.flush()
		}}); err != nil {
			return kept, fmt.Errorf("keep rejections: %w", err)
		}
		kept = end
	}
	return kept, nil
}

// emptyIfNil keeps a value from being stored as NULL, without copying a large body.
func emptyIfNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// RejectionBytes returns what a source's rejections count against its limit.
func (s *Store) RejectionBytes(ctx context.Context, source string) (bytes int, err error) {
	_, err = one(ctx, s.reader, []any{&bytes}, `SELECT CAST(coalesce(sum(bytes), 0) AS bigint) FROM rejections WHERE source = `+sourceNamed, source)
	return bytes, err
}

// RejectionSizes returns all of a source's, oldest first, with only ID, Bytes,
// Sender and Reason.
func (s *Store) RejectionSizes(ctx context.Context, source string) ([]model.Rejection, error) {
	return collect(ctx, s.reader, func(rows *sql.Rows) (r model.Rejection, err error) {
		err = rows.Scan(&r.ID, &r.Bytes, &r.Sender, &r.Reason)
		return r, err
	}, `SELECT id, bytes, sender, reason FROM rejections WHERE source = `+sourceNamed+` ORDER BY id`, source)
}

// countUnrecovered counts the rejections that name each key as their ExpiredKey.
func countUnrecovered(ctx context.Context, q querier) (map[model.KeyRef]int64, error) {
	counts := map[model.KeyRef]int64{}
	_, err := collect(ctx, q, func(rows *sql.Rows) (n int64, err error) {
		var salt []byte
		var id string
		err = rows.Scan(&salt, &id, &n)
		counts[model.KeyRef{Owner: model.SourceOwner(salt), ID: id}] = n
		return n, err
	}, `
		SELECT (SELECT salt FROM sources WHERE id = r.source), r.expired_key, count(*)
		FROM rejections r INDEXED BY rejections_expired_key WHERE r.expired_key <> '' GROUP BY r.source, r.expired_key`)
	return counts, err
}

// DropRejections deletes them by id.
func (s *Store) DropRejections(ctx context.Context, ids []int64) error {
	for part := range slices.Chunk(ids, chunkRows) {
		if err := s.do(ctx, together, &job{run: func(t *tx) error { return t.dropRejections(part) }}); err != nil {
			return fmt.Errorf("drop rejections: %w", err)
		}
	}
	return nil
}

func (t *tx) dropRejections(ids set) error {
	_, err := t.exec(`DELETE FROM rejections WHERE id IN (SELECT id FROM rejections WHERE id`+inSet+` ORDER BY id /*shared: FOR UPDATE */)`, ids)
	return err
}

func rejectionsWhere(f model.RejectionFilter) (string, []any) {
	var c conditions
	c.add(f.Source != "", `r.source = `+sourceNamed, clean(f.Source, maxLabel))
	c.add(f.ID != 0, `r.id = ?`, f.ID)
	c.add(f.Reason != "", `r.reason = ?`, clean(f.Reason, maxLabel))
	c.add(f.Sender != "", `r.sender = ?`, clean(f.Sender, maxLabel))
	c.add(!f.Since.IsZero(), `r.received_at >= ?`, f.Since.UnixMilli())
	c.add(!f.Until.IsZero(), `r.received_at < ?`, f.Until.UnixMilli())
	c.add(f.Text != "", bodyHas, []byte(f.Text))
	return c.where()
}

const rejectionColumns = `r.id, (SELECT name FROM sources WHERE id = r.source), r.received_at, r.sender, r.reason, r.detail, r.trace_id, r.url, r.body_bytes`

func rejectionFields(r *model.Rejection) []any {
	return []any{&r.ID, &r.Source, instant{&r.ReceivedAt}, &r.Sender, &r.Reason, &r.Detail, &r.TraceID, &r.URL, &r.BodyBytes}
}

// Rejections returns up to limit, newest first, that come after the cursor
// unless that is 0.
func (s *Store) Rejections(ctx context.Context, f model.RejectionFilter, cursor int64, limit int) ([]model.Rejection, error) {
	where, args := rejectionsWhere(f)
	list, err := collect(ctx, s.reader, func(rows *sql.Rows) (r model.Rejection, err error) {
		err = rows.Scan(rejectionFields(&r)...)
		return r, err
	}, `SELECT `+rejectionColumns+` FROM rejections r WHERE `+where+` AND r.id < ? ORDER BY r.id DESC LIMIT ?`, append(args, below(cursor), limit)...)
	if err != nil {
		return nil, fmt.Errorf("list rejections: %w", err)
	}
	return list, nil
}

// RejectionIDs returns all that match, in order of arrival.
func (s *Store) RejectionIDs(ctx context.Context, f model.RejectionFilter) ([]int64, error) {
	where, args := rejectionsWhere(f)
	return collect(ctx, s.reader, scanInt, `SELECT r.id FROM rejections r WHERE `+where+` ORDER BY r.received_at, r.id`, args...)
}

// Rejection returns one, whole.
func (s *Store) Rejection(ctx context.Context, id int64) (r model.Rejection, err error) {
	found, err := one(ctx, s.reader, append(rejectionFields(&r), &r.Header, &r.Body), `SELECT `+rejectionColumns+`, r.header, r.body FROM rejections r WHERE r.id = ?`, id)
	if err == nil && !found {
		err = fmt.Errorf("rejection %d %w; it may have been recovered, evicted or have expired", id, model.ErrNotFound)
	}
	return r, err
}

// RejectionGroups groups all rejections, the most recent cause first.
func (s *Store) RejectionGroups(ctx context.Context) ([]model.RejectionGroup, error) {
	return collect(ctx, s.reader, func(rows *sql.Rows) (c model.RejectionGroup, err error) {
		err = rows.Scan(&c.Source, &c.Reason, &c.Count, &c.Senders, instant{&c.First}, instant{&c.Last}, &c.Latest)
		return c, err
	}, `
		SELECT (SELECT name FROM sources WHERE id = r.source), reason, count(*), count(DISTINCT sender), min(received_at), max(received_at), max(id)
		FROM rejections r INDEXED BY rejections_source GROUP BY r.source, reason ORDER BY 7 DESC`)
}
