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

// Once dedupes deliveries in an app that receives them by HTTP or from a broker. It records the delivery's webhook-id
// in the app's own transaction, and reports whether the id is new. If it is new, act on the event in the same
// transaction. Respond with success in both cases.
//
// If two attempts run at the same time, the second waits for the result of the first. Handlers that must each see every
// event need different consumer names.
func Once(ctx context.Context, tx *sql.Tx, consumer, webhookID string) (first bool, err error) {
	if webhookID == "" {
		// All such deliveries would count as one.
		return false, errors.New("inbox: the webhook-id is empty")
	}
	const insert = `INSERT INTO postern_once (consumer, webhook_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`
	result, err := tx.ExecContext(ctx, insert, consumer, webhookID)
	if err != nil {
		return false, fmt.Errorf("inbox: record the webhook-id: %w", err)
	}
	added, err := result.RowsAffected()
	return added == 1, err
}
