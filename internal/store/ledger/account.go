package ledger

import (
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
)

// An account is one payment, while a transaction works on it. It has nothing to do with an account at the provider.
type account struct {
	payment.Record
	source *source
	// id is 0 until finish, if the payment is new and needs an object of its own.
	id int64
	// listed is the object under which the payment is listed. Its id is 0 while the account's id is.
	listed object

	provider, scope, conflict string
	createdAt, datedAt        int64
	asking                    asking

	// reports holds the payment's reports in order, once known is not nil. known has the stored form of each.
	reports []payment.Report
	known   map[string]bool
	// facts is the fold of reports, or nil if that has not been made.
	facts *payment.Facts
	// entries is the number of the latest entry. added holds the entries that are not stored yet.
	entries int64
	added   []entry

	stored, changed bool
	// damaged is set if the record or a report fails its checksum. Then nothing is decided until an operator speaks.
	damaged bool
	// lostRecord is set if it is the record that fails. Record then holds only what the other columns say, as of savedAt.
	lostRecord bool
	savedAt    int64
	// left is the object that was made for the payment, if this transaction has moved the payment away from it.
	left int64
	// statusAfter, unless it is 0, is the event after which the listed object must show the payment's status.
	statusAfter int64
}

// An object is a row of the table objects.
type object struct {
	id                 int64
	kind, name, status string
	// madeForPayment is set if the row has no events.
	madeForPayment, final bool
	lastEvent, createdAt  int64
}

const objectColumns = `coalesce(o.id, 0), coalesce(o.kind, ''), coalesce(o.name, ''), coalesce(o.status, ''),
	coalesce(o.sequence, 0) = 0, coalesce(o.final, 0), coalesce(o.last_event, 0), coalesce(o.created_at, 0)`

func (o *object) fields() []any {
	return []any{&o.id, &o.kind, &o.name, &o.status, &o.madeForPayment, &o.final, &o.lastEvent, &o.createdAt}
}

type accountKey struct {
	source int64
	kind   payment.Kind
	id     string
}

// An entry is a row of the table entries, which is the history of each payment.
type entry struct {
	number, at               int64
	kind, event, actor, data string
}

func (a *account) addEntry(e entry) {
	a.entries++
	e.number = a.entries
	a.added, a.changed = append(a.added, e), true
}

// load returns the payments p that meet a condition, oldest first. A payment that is loaded already is not read again,
// so it may no longer meet the condition.
func (t *tx) load(index, condition string, args ...any) (found []*account) {
	type row struct {
		account
		sourceID, listedID, checksum int64
		kind, name, text             string
		copies                       recordCopies
	}
	var r row
	from := `{payments} p`
	if index != "" {
		from += t.IndexedBy(index)
	}
	rows := db.All(t.Query(`
		SELECT p.id, p.listed, p.source, p.provider, p.kind, p.name, p.record, p.checksum, p.entries, p.scope, p.conflict,
			p.created_at, p.dated_at, p.ask_at, p.ask_rank, p.ask_lease, p.order_id, p.outcome, p.has_credit = 1,
			p.updated_at, `+objectColumns+`
		FROM `+from+` LEFT JOIN {objects} o ON o.id = p.listed WHERE `+condition, args...), &r,
		append([]any{
			&r.id, &r.listedID, &r.sourceID, &r.provider, &r.kind, &r.name, &r.text, &r.checksum, &r.entries, &r.scope,
			&r.conflict, &r.createdAt, &r.datedAt, &r.asking.at, &r.asking.rank, &r.asking.lease,
			&r.copies.orderID, &r.copies.outcome, &r.copies.hasCredit, &r.savedAt,
		}, r.listed.fields()...)...)
	slices.SortFunc(rows, func(a, b row) int { return int(a.id - b.id) })
	for _, r := range rows {
		key := accountKey{r.sourceID, payment.Kind(r.kind), r.name}
		if t.byKey[key] == nil {
			a := &r.account
			var whole bool
			a.Record, whole = DecodeRecord(r.kind, r.name, r.text, r.checksum)
			a.source, a.listed.id, a.stored, a.damaged = t.sourceByID(r.sourceID), r.listedID, true, !whole
			if !whole {
				a.State, a.lostRecord = r.copies.state(), true
			}
			t.keep(key, a)
		}
		found = append(found, t.byKey[key])
	}
	return found
}

func (t *tx) keep(key accountKey, a *account) {
	t.byKey[key], t.accounts = a, append(t.accounts, a)
	t.orders.note(a)
}

// loadNamed returns a source's payments that have one of the ids.
func (t *tx) loadNamed(s *source, ids []string) []*account {
	return t.load("payments_name", `p.name`+t.In("$1")+` AND p.source = $2`, ids, s.ID)
}

// loadReports reads the reports of the payments that lack them.
func (t *tx) loadReports(accounts ...*account) {
	byID := map[int64]*account{}
	var ids []int64
	for _, a := range accounts {
		if a.known == nil {
			a.known, byID[a.id], ids = map[string]bool{}, a, append(ids, a.id)
		}
	}
	if len(ids) == 0 {
		return
	}
	var id, sum int64
	var text string
	for range t.Query(`SELECT payment, data, checksum FROM {entries} WHERE payment`+t.In("$1")+` AND kind = $2
		ORDER BY payment, number`, ids, EntryReport).Each(&id, &text, &sum) {
		a := byID[id]
		r, whole := DecodeReport(text, sum)
		if whole {
			a.reports, a.known[r.Content()] = append(a.reports, r), true
		}
		a.damaged = a.damaged || !whole
	}
}

// open makes a new payment.
func (t *tx) open(s *source, kind payment.Kind, id string, at int64) *account {
	a := &account{
		Record: payment.Record{Kind: kind, ID: id}, source: s, listed: object{madeForPayment: true},
		known: map[string]bool{}, createdAt: at, datedAt: at,
	}
	t.keep(accountKey{s.ID, kind, id}, a)
	return a
}

// listUnder lists a payment under an event's object, if that is the provider's own object for the payment.
func (t *tx) listUnder(a *account, o object) {
	if !a.listed.madeForPayment || o.id == 0 || o.name != a.ID {
		return
	}
	// A payment and a payout may share an id and an object.
	for _, kind := range []payment.Kind{payment.KindPayment, payment.KindPayout} {
		if other := t.byKey[accountKey{a.source.ID, kind, a.ID}]; other != nil && other.listed.id == o.id {
			return
		}
	}
	if a.id == 0 {
		a.id = o.id
	} else {
		a.left = a.id
	}
	a.listed, a.changed = o, true
}

func (a *account) key() model.PaymentKey {
	return model.PaymentKey{Source: a.source.Name, Kind: a.Kind, ID: a.ID}
}
