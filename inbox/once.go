package inbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// OnceSchema creates the table that [Once] needs, in PostgreSQL or SQLite. A row
// may be deleted once its event can no longer be redelivered.
const OnceSchema = `CREATE TABLE IF NOT EXISTS postern_once (
	consumer   TEXT NOT NULL,
	webhook_id TEXT NOT NULL,
	handled_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
	PRIMARY KEY (consumer, webhook_id)
)`

// Once is for an app that gets its deliveries by HTTP or from a broker. It
// records a delivery's webhook-id in the app's own transaction, and reports
// whether this is the first time. Act on the event only if it is, in that same
// transaction, and answer with success either way.
//
// Of two attempts at once, the second waits for the first one's result. Handlers
// that must each see an event need different consumer names.
func Once(ctx context.Context, tx *sql.Tx, consumer, webhookID string) (first bool, err error) {
	if webhookID == "" {
		// All such deliveries would count as one.
		return false, errors.New("inbox: the webhook-id is empty")
	}
	result, err := tx.ExecContext(ctx, `INSERT INTO postern_once (consumer, webhook_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, consumer, webhookID)
	if err != nil {
		return false, fmt.Errorf("inbox: record the webhook-id: %w", err)
	}
	added, err := result.RowsAffected()
	return added == 1, err
}
