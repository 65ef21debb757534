package filters

import (
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
)

// Record gives a new delivery the state [model.Filtered]. The row's Object must be 0 unless it is a payment message.
func Record(t *db.Tx, row model.QueueRow, reason model.FilterReason) {
	t.Insert("outcomes").Int("event", row.Event).Int("destination", int64(row.Destination)).
		Text("state", string(model.Filtered)).Int("attempts", 0).Int("damaged", 0)
	t.Insert("filtered").Int("event", row.Event).Int("destination", int64(row.Destination)).Int("payment", row.Object).
		Text("wanted", db.Detail(reason.Wanted)).
		Text("found", t.EncodeText(codec.FilterFound.At(row.Event, int64(row.Destination)), db.Detail(reason.Found)))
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

// MarkOvertaken is for a filtered payment message that has been queued. If a later message of its payment stays behind,
// for example because it is erased, it makes the queued one stale. The app then gets today's credit with it.
func MarkOvertaken(t *db.Tx, row model.QueueRow) {
	later := LaterMessages(t.Conn, row)
	if len(later) == 0 {
		return
	}
	version := t.Query(`SELECT coalesce(max(sequence), 0) FROM {events} WHERE seq`+t.In("$1"), later).Int()
	t.Exec(`
		INSERT INTO {progress} AS g (object, destination, rank, version) VALUES ($1, $2, 0, $3)
		ON CONFLICT (object, destination) DO UPDATE SET version = excluded.version WHERE g.version < excluded.version`,
		row.Object, row.Destination, version)
}
