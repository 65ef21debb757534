package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"

	"github.com/postern/postern/internal/model"
)

// Discard gives up an event's dead letters, and its deliveries that were last
// answered with 410 Gone. They can still be redelivered until the event is pruned.
func (s *Store) Discard(ctx context.Context, e model.EventSummary, reason string) error {
	a := newAct(ctx, "events.discard", e.ID)
	return s.do(ctx, alone, &job{run: func(t *tx) error {
		if err := t.checkListed(e); err != nil {
			return err
		}
		dropped, err := t.exec(`UPDATE outcomes SET state = 'dropped' WHERE event = ? AND state = 'dead'`, e.Cursor)
		if err != nil {
			return err
		}
		gone, err := t.dropGone(e.Cursor)
		if err != nil {
			return err
		}
		if dropped == 0 && gone == 0 {
			return model.Refusal("it has no dead letter")
		}
		return t.audit(a, reason)
	}})
}

// dropGone is the way out for an event that an app always answers with 410. That
// uses up no retry, so the event would disable the destination again and again.
func (t *tx) dropGone(event int64) (dropped int, err error) {
	rows, err := rowsOf(t, func(rows *sql.Rows) (row queueRow, err error) {
		err = rows.Scan(&row.destination, &row.event, &row.object, &row.attempts)
		return row, err
	}, `
		SELECT q.destination, q.event, coalesce(q.object, 0), q.attempts
		FROM attempts a CROSS JOIN queue q WHERE a.event = ? AND a.http_status = ?
			AND q.destination = a.destination AND q.event = a.event AND q.attempts = a.number AND q.leased_at IS NULL`, event, http.StatusGone)
	for i := 0; i < len(rows) && err == nil; i++ {
		t.noteOutcome(rows[i], model.Dropped, false)
		err = t.dequeue(rows[i].destination, rows[i:i+1])
	}
	return len(rows), err
}

// checkListed returns [ErrNotFound] unless an event is still where it was listed.
func (t *tx) checkListed(e model.EventSummary) error {
	var identity []byte
	found, err := t.row([]any{&identity}, `SELECT digest FROM events WHERE seq = ?`, e.Cursor)
	if err == nil && (!found || formatID(identity) != e.ID) {
		return fmt.Errorf("event %w", model.ErrNotFound)
	}
	return err
}

// Erase removes a settled event's payload, its variants, and what destinations
// answered. The event stays listed and recognised, and cannot be delivered again.
func (s *Store) Erase(ctx context.Context, e model.EventSummary, reason string) error {
	a := newAct(ctx, "events.erase", e.ID)
	key, _ := parseID(e.ID)
	err := s.do(ctx, alone, &job{run: func(t *tx) error {
		var erasedAt int64
		var unsettled, suspect bool
		found, err := t.row([]any{&erasedAt, &unsettled, &suspect}, `
			SELECT e.erased_at, `+isUnsettled+`, `+hasSuspect+` FROM events e WHERE e.seq = ? AND e.digest = ?`, e.Cursor, key[:])
		switch {
		case err != nil:
			return err
		case suspect:
			return model.Refusal("it has a suspect duplicate, which may be another event; deliver or discard that first")
		case erasedAt != 0:
			// Variants may have been kept since it was erased.
			if kept, err := t.number(`SELECT count(*) FROM variants WHERE event = ?`, e.Cursor); kept == 0 {
				return err
			}
		case !found:
			return fmt.Errorf("event %w", model.ErrNotFound)
		case unsettled:
			return model.Refusal("it has a pending delivery or a dead letter, which needs the payload; deliver or discard it first")
		}
		if err := t.erase(e.Cursor); err != nil {
			return err
		}
		return t.audit(a, reason)
	}})
	if err != nil || s.Shared() {
		return err
	}
	// The log of writes still has the old pages. A long read may keep them there a while.
	conn, giveBack, err := s.writer.lend(ctx)
	if err == nil {
		defer giveBack()
		err = s.db.EmptyLog(ctx, conn)
	}
	return err
}

func (t *tx) erase(seq int64) error {
	if _, err := t.exec(`UPDATE events SET erased_at = ? WHERE seq = ?`, t.now, seq); err != nil {
		return err
	}
	if _, err := t.overwrite(`UPDATE payloads SET header = '', body = ? WHERE event = ?`, []byte{}, seq); err != nil {
		return err
	}
	if _, err := t.overwrite(`DELETE FROM variants WHERE event = ?`, seq); err != nil {
		return err
	}
	_, err := t.overwrite(`UPDATE attempts SET response = '' WHERE event = ?`, seq)
	return err
}

// overwrite is exec for rows that hold a payload. SQLite would leave the old bytes in
// the pages that it frees. Copies that it left behind in moving a row go only with VACUUM.
func (t *tx) overwrite(query string, args ...any) (int64, error) {
	if !t.shared {
		// A pragma acts when it is prepared, so these are not kept prepared.
		if _, err := t.conn.ExecContext(t.ctx, `PRAGMA secure_delete = ON`); err != nil {
			return 0, err
		}
		defer func() { _, _ = t.conn.ExecContext(t.ctx, `PRAGMA secure_delete = OFF`) }()
	}
	return t.exec(query, args...)
}
