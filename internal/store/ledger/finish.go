package ledger

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
)

// A term is a row of the table terms, which is the index for searches by id. Its account may be nil.
type term struct {
	text    string
	kind    int64
	account *account
	ref     int64
}

// finish writes what the transaction has decided. It first locks the objects that it needs, and those in alsoLock. Then
// it calls whileLocked, unless that is nil, which may lock events.
func (t *tx) finish(whileLocked func(), alsoLock ...int64) {
	changed := slices.DeleteFunc(slices.Clone(t.accounts), func(a *account) bool { return !a.changed })
	locks, unnumbered := alsoLock, 0
	for _, a := range changed {
		if a.id == 0 {
			unnumbered++
		} else if a.stored || a.disagreesOnEnd() || a.statusAfter != 0 {
			locks = append(locks, a.id, a.listed.id)
		}
	}
	for _, h := range t.hints {
		lockAPI(t.Tx, h.source)
		addHint(t.Tx, h.source, h.Hint, true)
	}
	t.LockRows("objects", "id", locks)
	if whileLocked != nil {
		whileLocked()
	}
	events, objects := t.parts.NewRowIDs(t.Tx, max(len(t.messages), unnumbered))
	if t.Failed() {
		return
	}
	t.updateObjects(changed)
	for _, a := range changed {
		if a.id == 0 {
			a.id, a.listed.id, objects = objects[0], objects[0], objects[1:]
		}
		t.save(a)
	}
	deliveries := t.insertMessages(events)
	// In this order, neighbouring terms share the work of finding their page.
	slices.SortFunc(t.terms, func(a, b term) int { return strings.Compare(a.text, b.text) })
	for _, x := range t.terms {
		t.Upsert("terms", `ON CONFLICT DO NOTHING`).Text("term", x.text).Int("kind", x.kind).
			Int("payment", cmp.Or(x.account, new(account)).id).Int("ref", x.ref)
	}
	t.parts.Queue.Add(t.Tx, deliveries)
}

// isOpen reports whether the payment can become stuck.
func (a *account) isOpen() bool { return a.IsOpen() && !a.Ended }

// disagreesOnEnd reports whether the provider's object says that the payment has ended and the payment does not, or the
// reverse. A source with its own objects decides for itself when they end, so those are never opened again.
func (a *account) disagreesOnEnd() bool {
	if a.listed.madeForPayment || a.Outcome == "" || a.damaged || a.listed.final == !a.isOpen() {
		return false
	}
	return !a.isOpen() || a.source.settings != nil && !a.source.settings.OwnObjects
}

// updateObjects makes the providers' objects agree with their payments.
func (t *tx) updateObjects(accounts []*account) {
	var reopened, ended []int64
	for _, a := range accounts {
		if a.left != 0 {
			ended = append(ended, a.left)
		}
		switch {
		case !a.disagreesOnEnd():
		case a.isOpen():
			reopened = append(reopened, a.listed.id)
		default:
			ended = append(ended, a.listed.id)
		}
		if a.statusAfter != 0 {
			t.Exec(`UPDATE {objects} SET status = $1 WHERE id = $2 AND last_event = $3`, a.Status, a.listed.id, a.statusAfter)
		}
	}
	t.setFinal(reopened, false)
	t.setFinal(ended, true)
}

func (t *tx) setFinal(objects []int64, final bool) {
	if len(objects) > 0 {
		t.Exec(`UPDATE {objects} SET final = $1 WHERE id`+t.In("$2"), db.Bit(final), objects)
	}
}

const (
	updateObject = `ON CONFLICT (id) DO UPDATE SET status = excluded.status, final = excluded.final,
		updated_at = excluded.updated_at`
	updatePayment = `ON CONFLICT (id) DO UPDATE SET listed = excluded.listed, provider = excluded.provider,
		record = excluded.record, checksum = excluded.checksum, entries = excluded.entries, scope = excluded.scope,
		order_id = excluded.order_id, outcome = excluded.outcome, review = excluded.review, flags = excluded.flags,
		open = excluded.open, has_credit = excluded.has_credit, currency = excluded.currency,
		received = excluded.received, refunded = excluded.refunded, refunded_currency = excluded.refunded_currency,
		conflict = excluded.conflict, due_at = excluded.due_at, dated_at = excluded.dated_at,
		updated_at = excluded.updated_at, ask_at = excluded.ask_at, ask_rank = excluded.ask_rank,
		ask_lease = excluded.ask_lease`
)

func (t *tx) save(a *account) {
	for _, e := range a.added {
		data := e.data
		if e.kind == EntryLookup {
			data = t.EncodeText(codec.LookupNote.At(a.id, e.number), data)
		}
		t.Insert("entries").Int("payment", a.id).Int("number", e.number).Int("at", e.at).Text("kind", e.kind).
			Text("event", e.event).Text("actor", db.Label(e.actor)).Text("data", data).Int("checksum", checksum(e.data))
	}
	if a.damaged {
		t.Exec(`UPDATE {payments} SET listed = $1, entries = $2, conflict = $3, due_at = 0, ask_at = 0 WHERE id = $4`,
			a.listed.id, a.entries, model.ConflictDamaged, a.id)
		return
	}
	if a.listed.madeForPayment {
		t.Upsert("objects", updateObject).Int("id", a.listed.id).Int("source", a.source.ID).Text("kind", "").
			Text("name", a.ID).Text("status", a.Status).Int("sequence", 0).Int("rank", 0).
			Int("final", db.Bit(!a.isOpen())).Int("last_event", 0).
			Int("updated_at", t.Now).Int("created_at", a.createdAt)
	}
	text, err := json.Marshal(a.Record)
	t.Fail(err)
	data, dueAt, onConflict := a.Data("", ""), int64(0), ""
	if a.AwaitsAnswer() {
		dueAt = awaitsAnswer
	} else if a.Waiting() {
		dueAt = a.WaitUntil
	}
	ask := a.nextAsking(t.Now)
	if a.stored {
		onConflict = updatePayment
	}
	t.Upsert("payments", onConflict).Int("id", a.id).Int("listed", a.listed.id).Int("source", a.source.ID).
		Text("provider", a.provider).Text("kind", string(a.Kind)).Text("name", a.ID).
		Text("record", string(text)).Int("checksum", checksum(string(text))).Int("entries", a.entries).
		Text("scope", a.scope).Text("order_id", a.OrderID).Text("outcome", data.Outcome).Text("review", data.Review).
		Text("flags", ","+strings.Join(data.Flags, ",")+",").Int("open", db.Bit(a.isOpen())).
		Int("has_credit", db.Bit(a.HasCredit())).Text("currency", a.Currency()).Text("received", textOf(a.Received)).
		Text("refunded", textOf(a.Refunded)).Text("refunded_currency", cmp.Or(a.Refunded, new(payment.Amount)).Currency).
		Text("conflict", a.conflict).Int("due_at", dueAt).Int("ask_at", ask.at).Int("ask_rank", ask.rank).Int("ask_lease", ask.lease).
		Int("created_at", a.createdAt).Int("dated_at", a.datedAt).Int("updated_at", t.Now)
}

func textOf(a *payment.Amount) string {
	if a == nil {
		return ""
	}
	return a.Value.String()
}
