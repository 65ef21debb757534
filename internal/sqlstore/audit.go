package sqlstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"math"

	"github.com/postern/postern/internal/model"
)

// An act is a change that is to be recorded.
type act struct {
	model.Actor
	token, action, subject string
}

func newAct(ctx context.Context, action, subject string) act {
	return act{model.ActorOf(ctx), rand.Text(), action, subject}
}

// maxDetail bounds the longer texts of audit records and alerts.
const maxDetail = 1024

// audit records an act, or replaces the detail that its earlier parts recorded.
func (t *tx) audit(a act, detail string) error {
	_, err := t.exec(`
		INSERT INTO audit (token, at, actor, address, action, subject, detail) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (token) DO UPDATE SET detail = excluded.detail`,
		a.token, t.now, clean(a.Name, maxLabel), clean(a.Address, maxLabel), a.action, clean(a.subject, maxDetail), clean(detail, maxDetail))
	return err
}

// Audit returns up to limit records, newest first, that come after the cursor
// unless that is 0. Records are never pruned.
func (s *Store) Audit(ctx context.Context, cursor int64, limit int) ([]model.AuditRecord, error) {
	records, err := collect(ctx, s.reader, func(rows *sql.Rows) (r model.AuditRecord, err error) {
		err = rows.Scan(&r.ID, instant{&r.At}, &r.Name, &r.Address, &r.Action, &r.Subject, &r.Detail)
		return r, err
	}, `SELECT id, at, actor, address, action, subject, detail FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?`, below(cursor), limit)
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return records, nil
}

// below turns the cursor that starts a list into a bound above every id.
func below(cursor int64) int64 { return cmp.Or(cursor, math.MaxInt64) }
