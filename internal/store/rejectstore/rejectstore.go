// Package rejectstore keeps the requests that failed verification, so that they can be explained and recovered.
package rejectstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/mention"
	"github.com/postern/postern/internal/store/routes"
)

// A Store writes, lists and deletes rejections.
type Store struct{ db *db.DB }

// New returns the store in a database.
func New(d *db.DB) *Store { return &Store{d} }

// partBytes bounds what one commit stores, so that arrivals never wait long behind it.
const partBytes = 256 << 10

// KeepRejections stores rejections of one source. It returns how many of them it has stored, also after an error.
func (s *Store) KeepRejections(ctx context.Context, source string, all []model.Rejection) (kept int, err error) {
	for kept < len(all) {
		end := kept
		for size := 0; end < len(all) && size < partBytes; end++ {
			size += all[end].Bytes
		}
		part := all[kept:end]
		if err := s.db.Do(ctx, db.SharedLock, func(t *db.Tx) { insert(t, source, part) }); err != nil {
			return kept, db.Wrap("keep rejections", err)
		}
		kept = end
	}
	return kept, nil
}

func insert(t *db.Tx, sourceName string, rejections []model.Rejection) {
	source := routes.Find(t, sourceName)
	for _, r := range rejections {
		t.TakeSpace(r.Bytes)
		t.Insert("rejections").Int("source", source.ID).Int("received_at", r.ReceivedAt.UnixMilli()).
			Int("bytes", int64(r.Bytes)).Text("sender", r.Sender).Text("reason", r.Reason).Text("trace_id", r.TraceID).
			Text("detail", t.EncodeText(cell(codec.RejectionDetail, &r), db.Detail(r.Detail))).
			Text("url", t.EncodeText(cell(codec.RejectionURL, &r), db.Clean(r.URL, len(r.URL)))).
			Blob("header", t.Encode(cell(codec.RejectionHeader, &r), r.Header)).
			Blob("body", t.Encode(cell(codec.RejectionBody, &r), r.Body)).
			Int("body_bytes", int64(r.BodyBytes)).Text("expired_key", db.Label(r.ExpiredKey))
	}
}

func cell(column *codec.Column, r *model.Rejection) codec.Cell {
	return column.At(r.ReceivedAt.UnixMilli()).With(r.TraceID + " " + r.Sender)
}

// DropRejections deletes rejections by their ids.
func (s *Store) DropRejections(ctx context.Context, ids []int64) error {
	for part := range slices.Chunk(ids, db.ChunkRows) {
		if err := s.db.Do(ctx, db.SharedLock, func(t *db.Tx) { Delete(t, part) }); err != nil {
			return db.Wrap("drop rejections", err)
		}
	}
	return nil
}

// Delete is DropRejections inside a transaction.
func Delete(t *db.Tx, ids []int64) {
	t.LockRows("rejections", "id", ids)
	t.Exec(`DELETE FROM {rejections} WHERE id`+t.In("$1"), ids)
}

// RejectionBytes returns how much a source's rejections count against its limit.
func (s *Store) RejectionBytes(ctx context.Context, source string) (int, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) int {
		return int(q.Query(`SELECT CAST(coalesce(sum(bytes), 0) AS bigint) FROM {rejections} WHERE source = `+
			routes.SourceID("$1"), source).Int())
	})
}

// RejectionSizes returns all of a source's rejections, oldest first, with only their ID, Bytes, Sender and Reason.
func (s *Store) RejectionSizes(ctx context.Context, source string) ([]model.Rejection, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) []model.Rejection {
		var r model.Rejection
		query := q.Query(`SELECT id, bytes, sender, reason FROM {rejections} WHERE source = `+routes.SourceID("$1")+`
			ORDER BY id`, source)
		return db.All(query, &r, &r.ID, &r.Bytes, &r.Sender, &r.Reason)
	})
}

func where(q *db.Conn, f model.RejectionFilter) *db.Where {
	w := new(db.Where)
	if f.Source != "" {
		w.Add(`r.source = ` + routes.SourceID(w.Arg(db.Label(f.Source))))
	}
	if f.ID != 0 {
		w.Add(`r.id = ` + w.Arg(f.ID))
	}
	w.Label(`r.reason`, f.Reason)
	w.Label(`r.sender`, f.Sender)
	w.Period(`r.received_at`, f.Since, f.Until)
	if f.Text != "" {
		found := mentioning(q, w, mention.Of(f.Text))
		w.Add(`r.id` + q.In(w.Arg(found)))
	}
	return w
}

// mentioning returns the rejections that meet the conditions, and whose body has a text.
func mentioning(q *db.Conn, w *db.Where, text mention.Text) []int64 {
	found := []int64{}
	var r model.Rejection
	for range q.Query(`SELECT id, received_at, trace_id, sender, body FROM {rejections} r`+w.String(), w.Args...).
		Each(&r.ID, db.Time(&r.ReceivedAt), &r.TraceID, &r.Sender, &r.Body) {
		if body, _ := q.Decode(cell(codec.RejectionBody, &r), r.Body); text.In(body) {
			found = append(found, r.ID)
		}
	}
	return found
}

const columns = `r.id, (SELECT name FROM {sources} WHERE id = r.source), r.received_at, r.sender, r.reason, r.trace_id,
	r.detail, r.url, r.body_bytes`

func fields(q *db.Conn, r *model.Rejection) []any {
	detail := q.Text(&r.Detail, func() codec.Cell { return cell(codec.RejectionDetail, r) })
	url := q.Text(&r.URL, func() codec.Cell { return cell(codec.RejectionURL, r) })
	return []any{&r.ID, &r.Source, db.Time(&r.ReceivedAt), &r.Sender, &r.Reason, &r.TraceID, detail, url, &r.BodyBytes}
}

// Rejections returns up to limit rejections after a cursor, newest first. Cursor 0 starts the list.
func (s *Store) Rejections(ctx context.Context, f model.RejectionFilter, cursor int64, limit int) ([]model.Rejection, error) {
	list, err := db.Read(ctx, s.db, func(q *db.Conn) []model.Rejection {
		w := where(q, f)
		w.Add(`r.id < ` + w.Arg(db.Below(cursor)))
		query := `SELECT ` + columns + ` FROM {rejections} r` + w.String() + ` ORDER BY r.id DESC LIMIT ` + w.Arg(limit)
		var r model.Rejection
		return db.All(q.Query(query, w.Args...), &r, fields(q, &r)...)
	})
	return list, db.Wrap("list rejections", err)
}

// RejectionIDs returns the ids of all rejections that match, in order of arrival.
func (s *Store) RejectionIDs(ctx context.Context, f model.RejectionFilter) ([]int64, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) []int64 {
		w := where(q, f)
		return q.Query(`SELECT r.id FROM {rejections} r`+w.String()+` ORDER BY r.received_at, r.id`, w.Args...).Ints()
	})
}

// Rejection returns one rejection, with its headers and body.
func (s *Store) Rejection(ctx context.Context, id int64) (model.Rejection, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) (r model.Rejection) {
		query := q.Query(`SELECT `+columns+`, r.header, r.body FROM {rejections} r WHERE r.id = $1`, id)
		if !query.One(append(fields(q, &r), &r.Header, &r.Body)...) {
			q.Fail(fmt.Errorf("rejection %d %w; it may have been recovered, evicted or have expired", id, model.ErrNotFound))
		}
		header, wholeHeader := q.Decode(cell(codec.RejectionHeader, &r), r.Header)
		body, wholeBody := q.Decode(cell(codec.RejectionBody, &r), r.Body)
		r.Header, r.Body = header, body
		if !wholeHeader || !wholeBody || r.URL == db.Undecryptable {
			q.Fail(model.UndecryptableRejection)
		}
		return r
	})
}

// EachRejection calls visit for each rejection, in order of arrival, with its body but without its headers. It leaves out
// one whose body cannot be decrypted. One query reads many, because a flood leaves tens of thousands.
func (s *Store) EachRejection(ctx context.Context, visit func(model.Rejection)) error {
	ids, err := s.RejectionIDs(ctx, model.RejectionFilter{})
	if err != nil {
		return err
	}
	_, err = db.Read(ctx, s.db, func(q *db.Conn) bool {
		for part := range slices.Chunk(ids, db.ChunkRows) {
			var r model.Rejection
			for range q.Query(`SELECT `+columns+`, r.body FROM {rejections} r WHERE r.id`+q.In("$1")+`
				ORDER BY r.received_at, r.id`, part).Each(append(fields(q, &r), &r.Body)...) {
				var whole bool
				if r.Body, whole = q.Decode(cell(codec.RejectionBody, &r), r.Body); whole {
					visit(r)
				}
			}
		}
		return true
	})
	return err
}

// RejectionGroups groups the rejections that match by source and reason. The group with the newest comes first.
func (s *Store) RejectionGroups(ctx context.Context, f model.RejectionFilter) ([]model.RejectionGroup, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) []model.RejectionGroup {
		var g model.RejectionGroup
		w := where(q, f)
		return db.All(q.Query(`
			SELECT (SELECT name FROM {sources} WHERE id = r.source), reason, count(*), count(DISTINCT sender),
				min(received_at), max(received_at), max(id)
			FROM {rejections} r`+q.IndexedBy("rejections_source")+w.String()+` GROUP BY r.source, reason ORDER BY 7 DESC`, w.Args...),
			&g, &g.Source, &g.Reason, &g.Count, &g.Senders, db.Time(&g.First), db.Time(&g.Last), &g.Latest)
	})
}
