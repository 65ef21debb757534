package alertstore

import (
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// All returns the alerts that fire, and the resolved ones that are still kept.
func All(q *db.Conn) []model.Alert { return scan(q, q.Query(`SELECT `+columns+` FROM {alerts}`)) }

// ReplaceSummary stores another summary for an alert that All has returned.
func ReplaceSummary(t *db.Tx, a model.Alert) {
	t.Overwrite(`UPDATE {alerts} SET summary = $1 WHERE id = $2`, storedSummary(t, a), a.Cursor)
}
