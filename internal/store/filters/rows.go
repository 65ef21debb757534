package filters

import (
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// Record gives a new delivery the state [model.Filtered]. The row's Object must be 0 unless it is a payment message.
func Record(t *db.Tx, row model.QueueRow, reason model.FilterReason) {
	t.Insert("outcomes").Int("event", row.Event).Int("destination", int64(row.Destination)).
		Text("state", string(model.Filtered)).Int("attempts", 0).Int("damaged", 0)
	t.Insert("filtered").Int("event", row.Event).Int("destination", int64(row.Destination)).Int("payment", row.Object).
		Text("wanted", db.Detail(reason.Wanted)).Text("found", db.Detail(reason.Found))
}

// Forget removes the reason of a delivery that is being queued. It leaves no trace, because the payload may be erased
// later.
func Forget(t *db.Tx, row model.QueueRow) {
	t.Overwrite(`DELETE FROM {filtered} WHERE event = $1 AND destination = $2`, row.Event, row.Destination)
}

// Erase removes what an event's reasons quote of its payload.
func Erase(t *db.Tx, event int64) {
	t.Overwrite(`UPDATE {filtered} SET found = '' WHERE event = $1`, event)
}

// LaterMessages returns the messages about a row's payment that came after it, and that its destination has left out.
func LaterMessages(q *db.Conn, row model.QueueRow) []int64 {
	return q.Query(`SELECT event FROM {filtered}`+q.IndexedBy("filtered_payment")+`
		WHERE payment <> 0 AND payment = $1 AND destination = $2 AND event > $3`, row.Object, row.Destination, row.Event).Ints()
}
