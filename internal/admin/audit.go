package admin

import (
	"context"

	"github.com/postern/postern/internal/model"
)

// Audit is a part of the audit log, newest first.
type Audit struct {
	Records []model.AuditRecord `json:"records"`
	More
}

func (a *API) listAudit(ctx context.Context, q query) (page Audit, err error) {
	page.Records, page.More, err = paged(q, func(r model.AuditRecord) int64 { return r.ID }, func(cursor int64, limit int) ([]model.AuditRecord, error) {
		return a.parts.Store.Audit(ctx, cursor, limit)
	})
	return page, err
}
