package admin

import (
	"context"

	"github.com/postern/postern/internal/model"
)

// Alerts is a part of a list of them, newest first.
type Alerts struct {
	Alerts []model.Alert `json:"alerts"`
	More
}

func (a *API) listAlerts(ctx context.Context, q query) (page Alerts, err error) {
	page.Alerts, page.More, err = paged(q, func(a model.Alert) int64 { return a.Cursor }, func(cursor int64, limit int) ([]model.Alert, error) {
		return a.parts.Store.Alerts(ctx, q.flag("all"), cursor, limit)
	})
	return page, err
}
