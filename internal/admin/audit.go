package admin

import (
	"context"

	"github.com/postern/postern/internal/sqlstore"
)

// Audit is a part of the audit log, newest first.
type Audit struct {
	Records []sqlstore.Record `json:"records"`
	More
}

func (a *API) listAudit(ctx context.Context, q query) (page Audit, err error) {
	page.Records, page.More, err = paged(q, func(r sqlstore.Record) int64 { return r.ID }, func(cursor int64, limit int) ([]sqlstore.Record, error) {
		return a.parts.Store.Audit(ctx, cursor, limit)
	})
	return page, err
}
