package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// This file gives the answers of a provider's API to their payments.

// EndQuestion records how a lookup has ended, and schedules the next one. It ignores the answer to a lease that
// another one has replaced.
func (s *Store) EndQuestion(
	ctx context.Context, settings model.LedgerSources, q model.Question, reply model.Reply,
) ([]model.PaymentChange, error) {
	changes, err := db.Write(ctx, s.parts.DB, db.SharedLock, func(dbTx *db.Tx) []model.PaymentChange {
		t, reply := s.newTx(dbTx, settings), reply
		// The answers to made-up ids must not hold up the ledger.
		touchesLedger := !q.Unknown || reply.Found
		if touchesLedger {
			t.lock()
		}
		from := t.sourceNamed(q.Source)
		api := lockAPI(t.Tx, from.ID)
		if !reply.Postponed && reply.Request != "" {
			api.note(t.Tx, reply, q.Unknown)
		}
		if reply.Found && !reply.Changed && t.isBehind(from) {
			reply = model.Reply{Failure: &model.LookupFailure{Error: string(model.StillReading), Outage: true}}
		}
		if q.OfPayment {
			t.endForPayment(from, api, q, reply)
		} else {
			t.endForHint(from, api, q, reply)
		}
		if touchesLedger {
			t.finish(nil)
		}
		return t.changes
	})
	return changes, db.Wrap("record a lookup", err)
}

// unusableLimit is how long the API may refuse to describe a paid payment before a person is asked to look.
const unusableLimit = 10 * time.Second

func (t *tx) endForPayment(from *source, api apiRow, q model.Question, reply model.Reply) {
	t.loadNamed(from, []string{q.ID})
	a := t.byKey[accountKey{from.ID, q.Kind, q.ID}]
	if a == nil || a.asking.lease != q.Token {
		return
	}
	a.asking, a.changed = asking{}, true
	t.loadReports(a)
	if a.damaged || reply.Postponed {
		return
	}
	i := slices.IndexFunc(reply.Reports, func(r payment.Report) bool { return r.Kind == a.Kind && r.ID == a.ID })
	answer := payment.Report{Via: payment.ViaLookup, Answer: &payment.Answer{Missing: !reply.Found, NoPayment: reply.Found}}
	if i >= 0 {
		answer = reply.Reports[i]
	}
	t.noteLookup(a, reply, answer)
	if failure := reply.Failure; failure != nil {
		t.retryLookup(a, api, failure)
		return
	}
	t.follow(from, reply.Follow)
	switch {
	case reply.Changed:
		a.NoteAnswer(a.reports, t.fold(a), db.FromMillis(t.Now))
	case answer.Answer == nil:
		// Asking again would only bring the same part of the payment.
		t.addAnswer(a, answer, reply.PaidAt, q.LeasedAt)
		t.endWithoutAnswer(a)
	case answer.Answer.Missing && t.isOvertaken(a, q.LeasedAt, answer):
	case answer.Answer.Missing:
		t.endWithoutAnswer(a)
	case answer.Answer.NoPayment && a.Cleared != nil:
		t.endWithoutAnswer(a)
		a.conflict = model.ConflictUnconfirmed
	default:
		t.addAnswer(a, answer, reply.PaidAt, q.LeasedAt)
	}
}

// retryLookup schedules a payment's lookup again. If the API keeps refusing only this one, it counts as not confirmed.
func (t *tx) retryLookup(a *account, api apiRow, failure *model.LookupFailure) {
	q := &a.Inquiry
	if q.FailingSince == 0 {
		q.FailingSince = t.Now
	}
	q.RetryAt = t.Now + api.waitAfter(failure, q.FailingSince, t.Now).Milliseconds()
	if !failure.Outage && t.Now-q.FailingSince >= unusableLimit.Milliseconds() {
		t.endWithoutAnswer(a)
	}
}

// endWithoutAnswer ends a lookup in which the API has not described the payment. A person must then look at what was in doubt.
func (t *tx) endWithoutAnswer(a *account) {
	if a.Inquiry.Failure {
		a.conflict, a.Inquiry.Failure = model.ConflictUnconfirmed, false
	}
	if facts := t.fold(a); facts.WasPaid && facts.Confirmation == payment.Unasked || a.Inquiry.Incomplete {
		missing := payment.Report{Via: payment.ViaLookup, Answer: &payment.Answer{Missing: true}}
		t.addReports(a, []payment.Report{missing}, origin{at: t.Now})
	}
	a.NoteAnswer(a.reports, t.fold(a), db.FromMillis(t.Now))
}

// isOvertaken reports whether a payment has heard something newer while an answer was on its way. A callback does not
// overtake an answer that says paid, because that answer takes nothing back.
func (t *tx) isOvertaken(a *account, askedAt time.Time, answer payment.Report) bool {
	since := func(at int64) bool { return at > askedAt.UnixMilli() && at <= t.Now }
	return since(a.Inquiry.AskedAt) || since(a.Inquiry.HeardAt) && answer.Outcome.Rank() < payment.Paid.Rank()
}

// addAnswer gives an answer to a payment that is known. PaidAt may be zero.
func (t *tx) addAnswer(a *account, answer payment.Report, paidAt, askedAt time.Time) {
	if answer.Answer != nil && t.isOvertaken(a, askedAt, answer) {
		a.Inquiry.Wanted, a.changed = true, true
		return
	}
	// The payment was paid before the destination took payment messages, so the app may have credited it by hand.
	missedBy := func(d routes.DestinationRow) bool {
		return answer.Outcome.Rank() >= payment.Paid.Rank() && a.createdAt < d.MessagesSince && isBefore(paidAt, d)
	}
	t.addReports(a, []payment.Report{answer}, origin{at: t.Now, missedBy: missedBy})
	t.noteAnswer(a, answer)
}

func (t *tx) noteAnswer(a *account, answer payment.Report) {
	if answer.Answer != nil {
		a.NoteAnswer(a.reports, t.fold(a), db.FromMillis(t.Now))
		a.changed = true
	}
}

// isBefore reports whether a provider's time is before a destination took payment messages. Most such times are in
// whole seconds.
func isBefore(at time.Time, d routes.DestinationRow) bool {
	return !at.IsZero() && at.Add(time.Second).UnixMilli() <= d.MessagesSince
}

func (t *tx) endForHint(from *source, api apiRow, q model.Question, reply model.Reply) {
	row, found := readHint(t.Conn, from.ID, q.Hint, t.Locking("FOR UPDATE"))
	if !found || row.lease != q.Token {
		return
	}
	// An object that only names another payment, such as a refund, need not be looked up again.
	concluded := reply.Found && len(reply.Reports) == 0
	for _, answer := range reply.Reports {
		a := t.accountFor(from, answer, !reply.Stored)
		isNews := reply.Changed
		if a != nil && !a.damaged {
			t.noteLookup(a, reply, answer)
		}
		// An answer that is no new event may still be news to the payment, if two events were stored in the wrong order.
		if a != nil && !reply.Changed {
			known := len(a.reports)
			if known == 0 || answer.Answer == nil {
				answer.Account = q.Account
			}
			// A hint without a request comes from a registered order, which the app still waits for.
			if known == 0 && q.Request != "" {
				t.doubtIfOnlyNamed(a, answer, cmp.Or(reply.PaidAt, reply.CreatedAt))
			}
			t.addAnswer(a, answer, reply.PaidAt, q.LeasedAt)
			isNews = len(a.reports) > known
		}
		concluded = concluded || isNews && !answer.Outcome.IsOpen()
	}
	if reply.Failure != nil && !q.Unknown {
		if a := t.accountFor(from, payment.Report{Kind: q.Kind, ID: q.ID}, false); a != nil && !a.damaged {
			t.noteLookup(a, reply, payment.Report{})
		}
	}
	row.end(t.Tx, api, reply, concluded, from.settings.Policy)
	if next := reply.Follow; next != nil && (next.Request != q.Request || next.ID != q.ID) {
		t.follow(from, &payment.Hint{Request: next.Request, ID: next.ID, Account: q.Account})
	}
}

// accountFor returns a report's payment, with its reports. Unless opens is set, it is nil for a payment that is new.
func (t *tx) accountFor(from *source, r payment.Report, opens bool) *account {
	key := accountKey{from.ID, r.Kind, r.ID}
	if t.byKey[key] == nil {
		t.loadNamed(from, []string{r.ID})
	}
	a := t.byKey[key]
	if a == nil && opens {
		a = t.open(from, r.Kind, r.ID, t.Now)
		t.addOwnFormer(a, object{}, t.loadFormer(from, []string{r.ID})[r.ID])
	}
	if a != nil {
		t.loadReports(a)
	}
	return a
}

// follow asks for the object that a signed event or an answer has named.
func (t *tx) follow(from *source, h *payment.Hint) {
	if h != nil {
		t.hints = append(t.hints, namedHint{from.ID, *h})
	}
}

// A namedHint is a hint that is saved when its transaction finishes.
type namedHint struct {
	source int64
	payment.Hint
}

// noteLookup adds a lookup to a payment's history. Lookups in a row with the same result share an entry.
func (t *tx) noteLookup(a *account, reply model.Reply, answer payment.Report) {
	note := model.LookupNote{Request: reply.Request, Found: reply.Found, Status: answer.Status, Outcome: answer.Outcome}
	if reply.Failure != nil {
		note.Error = db.Detail(reply.Failure.Error)
	}
	encode := func(note model.LookupNote) string {
		text, err := json.Marshal(note)
		t.Fail(err)
		return string(text)
	}
	var text string
	var sum int64
	t.Query(`SELECT data, checksum FROM {entries} WHERE payment = $1 AND number = $2 AND kind = $3`, a.id, a.entries, EntryLookup).
		One(&text, &sum)
	cell := codec.LookupNote.At(a.id, a.entries)
	last, whole := DecodeLookup(t.DecodeText(cell, text), sum)
	repeats := last.Repeats
	last.Repeats, last.LastAt = 0, time.Time{}
	if !whole || last != note {
		a.addEntry(entry{at: t.Now, kind: EntryLookup, data: encode(note)})
		return
	}
	note.Repeats, note.LastAt = repeats+1, db.FromMillis(t.Now)
	text = encode(note)
	t.Exec(`UPDATE {entries} SET data = $1, checksum = $2 WHERE payment = $3 AND number = $4`,
		t.EncodeText(cell, text), checksum(text), a.id, a.entries)
}

// NumberAnswer records the state that an answer gives a payment, where answers are events. It returns how often the
// payment has left that state before. It returns false if an answer to a later question has been recorded.
func (s *Store) NumberAnswer(ctx context.Context, q model.Question, name, digest string) (returns int64, current bool, err error) {
	returns, err = db.Write(ctx, s.parts.DB, db.SharedLock, func(t *db.Tx) int64 {
		source := lockAPI(t, routes.Find(t, q.Source).ID).source
		const ofPayment = ` {answers} WHERE source = $1 AND name = $2`
		var number, askedAt int64
		var last string
		t.Query(`SELECT number, digest, asked_at FROM`+ofPayment+` ORDER BY number DESC LIMIT 1`, source, name).
			One(&number, &last, &askedAt)
		if last != digest && askedAt > q.LeasedAt.UnixMilli() && askedAt <= t.Now {
			return -1
		}
		if last != digest {
			number++
		}
		t.Upsert("answers", `ON CONFLICT (source, name, number) DO UPDATE SET asked_at = excluded.asked_at`).
			Int("source", source).Text("name", name).Int("number", number).Text("digest", digest).Int("asked_at", q.LeasedAt.UnixMilli())
		return t.Query(`SELECT count(*) FROM`+ofPayment+` AND digest = $3 AND number < $4`, source, name, digest, number).Int()
	})
	return returns, returns >= 0, db.Wrap("number an answer", err)
}
