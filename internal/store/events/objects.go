package events

import (
	"maps"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// An object is the row of one payment. A transaction changes it in memory, and writes it once.
type object struct {
	source              int64
	kind, name, status  string
	sequence, lastEvent int64
	reached             model.Stage
	final               bool
	stored, changed     bool
}

// addToObject makes an event the latest of its payment. It returns the payment's row number, the event's number among
// the payment's events, and the row number of the event before it.
func (t *tx) addToObject(a *arrival, ids rowIDs) (id, sequence, previous int64) {
	id = a.object.ref
	if !a.object.known() {
		id = ids.object
		t.keys.Add(a.object.key, dedupe.Object, id)
		t.objects[id] = a.newObject()
	}
	o := t.objectOf(a, id)
	overtaken := a.recovered && a.HappenedAt.IsZero() && t.isOvertaken(a, id, o.lastEvent)
	if overtaken && a.Rank > 1 {
		// Of two statuses with one rank, the later one counts. So this one must be stale.
		a.Rank--
	}
	stage := model.Stage{Rank: int64(a.Rank), At: db.Millis(a.HappenedAt)}
	switch reopens := o.final && !a.Final && a.Rank != 0; {
	case a.Status == "" || stage.IsStale(o.reached):
	case stage.IsLater(o.reached):
		o.status, o.final = a.Status, a.Final || o.final && !reopens
	case !overtaken && !reopens:
		o.status = a.Status
	}
	if !o.reached.IsLater(stage) {
		o.final = o.final || a.Final
	}
	previous = o.lastEvent
	o.sequence++
	o.reached, o.lastEvent, o.changed = o.reached.With(stage), ids.event, true
	return id, o.sequence, previous
}

func (a *arrival) newObject() *object {
	return &object{source: a.source.ID, kind: a.ObjectKind, name: a.Object, changed: true}
}

// objectOf returns an arrival's payment. If its row is missing or damaged, it fixes the row, because refusing the
// payment's events would lose them.
func (t *tx) objectOf(a *arrival, id int64) *object {
	if t.objects[id] == nil {
		t.lockObjects([]int64{id})
	}
	if t.objects[id] == nil {
		t.objects[id] = a.newObject()
	}
	o := t.objects[id]
	if o.name != a.Object {
		o.name = a.Object
		t.Exec(`UPDATE {objects} SET name = $1 WHERE id = $2`, o.name, id)
	}
	return o
}

// lockObjects reads and locks payments. Whoever numbers a payment's event, or makes its next event due, holds that lock.
func (t *tx) lockObjects(ids []int64) {
	if len(ids) == 0 {
		return
	}
	var id int64
	o := object{stored: true}
	for range t.Query(`
		SELECT id, source, kind, name, status, sequence, rank, happened_at, final, last_event FROM {objects}
		WHERE id`+t.In("$1")+` ORDER BY id`+t.Locking("FOR UPDATE"), ids).
		Each(&id, &o.source, &o.kind, &o.name, &o.status, &o.sequence, &o.reached.Rank, &o.reached.At, &o.final, &o.lastEvent) {
		t.objects[id] = new(o)
	}
}

// maxLookBack bounds the events that isOvertaken reads.
const maxLookBack = 200

// isOvertaken reports whether an event with another status, and no lower rank, was received after an arrival and stored
// before it. It follows the payment's events back from the last one.
func (t *tx) isOvertaken(a *arrival, object, last int64) (overtaken bool) {
	for range maxLookBack {
		found := t.Query(`
			SELECT received_at > $1 AND rank >= $2 AND status NOT IN ('', $3), previous
			FROM {events} WHERE seq = $4 AND object = $5`,
			a.ReceivedAt.UnixMilli(), a.Rank, a.Status, last, object).One(&overtaken, &last)
		if overtaken || !found {
			break
		}
	}
	return overtaken
}

func (t *tx) saveObjects() {
	const update = `ON CONFLICT (id) DO UPDATE SET status = excluded.status, sequence = excluded.sequence,
		rank = excluded.rank, happened_at = excluded.happened_at, final = excluded.final,
		last_event = excluded.last_event, updated_at = excluded.updated_at`
	for _, id := range slices.Sorted(maps.Keys(t.objects)) {
		o, onConflict := t.objects[id], ""
		if !o.changed {
			continue
		}
		if o.stored {
			onConflict = update
		}
		t.Upsert("objects", onConflict).Int("id", id).Int("source", o.source).Text("kind", o.kind).Text("name", o.name).
			Text("status", o.status).Int("sequence", o.sequence).Int("final", db.Bit(o.final)).
			Int("rank", o.reached.Rank).Int("happened_at", o.reached.At).
			Int("last_event", o.lastEvent).Int("updated_at", t.Now).Int("created_at", t.Now)
	}
}
