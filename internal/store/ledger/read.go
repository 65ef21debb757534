package ledger

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// Read reads one batch of a source's events into payments, and indexes their ids. Several nodes may call it at once.
func (s *Store) Read(ctx context.Context, settings model.LedgerSources, r model.ReadRequest) (model.ReadResult, error) {
	batch, more, err := s.fetch(ctx, settings[r.Source], r)
	if err != nil || len(batch) == 0 {
		return model.ReadResult{Last: r.After}, db.Wrap("fetch unread events", err)
	}
	changes, err := s.write(ctx, settings, func(t *tx) { t.read(t.sourceNamed(r.Source), batch) })
	result := model.ReadResult{Events: len(batch), Last: batch[len(batch)-1].seq, More: more, Changes: changes}
	return result, db.Wrap("read events into payments", err)
}

func (t *tx) read(s *source, batch []unread) {
	described := s.settings.Reports != nil
	if !described && len(s.MessageDestinations()) > 0 {
		t.Refuse("a destination takes payment messages, and this node's settings describe no payments")
	}
	batch = t.stillUnread(batch)
	if len(batch) == 0 {
		return
	}
	former := t.prefetch(s, batch)
	for _, u := range batch {
		t.readOne(s, u, former)
	}
	t.finish(func() { t.markRead(s, batch, described) })
	for _, d := range s.MessageDestinations() {
		if d.MissedUntil != 0 {
			// SQLite uses a row number again once all later events are pruned, so the bound must not outlive its events.
			t.Exec(`UPDATE {destinations} SET missed_until = 0 WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM {events}
				WHERE unread > 0 AND source = $2 AND unread = 1 AND seq <= $3)`, d.ID, s.ID, d.MissedUntil)
		}
	}
}

// stillUnread leaves out what another node has read since it was fetched. After a restore, a row number may also have
// gone to another event.
func (t *tx) stillUnread(batch []unread) []unread {
	query := `SELECT seq, 0, digest, unread FROM {events} WHERE seq` + t.In("$1")
	if batch[0].variant != 0 {
		query = `SELECT e.seq, v.number, e.digest, v.unread` + unreadVariants(t.Conn) + ` AND v.event` + t.In("$1")
	}
	current := map[[2]int64]unread{}
	var u unread
	for range t.Query(query, rowsOf(batch)).Each(&u.seq, &u.variant, &u.identity, &u.state) {
		current[[2]int64{u.seq, u.variant}] = u
	}
	return slices.DeleteFunc(slices.Clone(batch), func(u unread) bool {
		now := current[[2]int64{u.seq, u.variant}]
		return now.state != u.state || !bytes.Equal(now.identity, u.identity)
	})
}

func rowsOf(batch []unread) (rows []int64) {
	for _, u := range batch {
		rows = append(rows, u.seq)
	}
	return rows
}

// A formerStatus is a row of the table former_statuses.
type formerStatus struct{ kind, status string }

// prefetch reads in a few queries what the batch's reports will need. It returns the former statuses by name.
func (t *tx) prefetch(s *source, batch []unread) map[string][]formerStatus {
	var paymentIDs, orderIDs, withoutOrder, names []string
	for _, u := range batch {
		for _, r := range u.reports {
			paymentIDs, orderIDs = append(paymentIDs, r.ID), append(orderIDs, r.OrderID)
			if r.OrderID == "" {
				withoutOrder = append(withoutOrder, r.ID)
			}
			names = append(names, r.ID, u.object.name)
		}
	}
	former := map[string][]formerStatus{}
	if len(paymentIDs) == 0 {
		return former
	}
	known := t.loadNamed(s, paymentIDs)
	t.loadReports(known...)
	for _, a := range known {
		orderIDs = append(orderIDs, a.OrderID)
	}
	t.loadOrders(orderIDs, withoutOrder)

	var name string
	var f formerStatus
	for range t.Query(`SELECT name, kind, status FROM {former_statuses} WHERE name`+t.In("$1")+` AND source = $2`,
		slices.Compact(names), s.ID).Each(&name, &f.kind, &f.status) {
		former[name] = append(former[name], f)
	}
	return former
}

// readOne gives an event's reports to their payments, and indexes the event.
func (t *tx) readOne(s *source, u unread, former map[string][]formerStatus) {
	from := origin{
		at: u.receivedAt, event: dedupe.FormatID(u.identity), traceID: u.traceID, history: u.state != record.UnreadNew,
		missedBy: u.missedBy,
	}
	// The items of a batch that concern one payment count as one change.
	var accounts []*account
	reports := map[*account][]payment.Report{}
	for _, r := range u.reports {
		a := t.byKey[accountKey{s.ID, r.Kind, r.ID}]
		if a == nil {
			a = t.open(s, r.Kind, r.ID, u.receivedAt)
			t.addFormerStatuses(a, u, former)
		}
		if reports[a] == nil {
			accounts = append(accounts, a)
		}
		reports[a] = append(reports[a], r)
		if r.EventID != "" {
			t.terms = append(t.terms, term{r.EventID, record.TermEventID, a, u.seq})
		}
	}
	for _, a := range accounts {
		t.listUnder(a, u.object)
		t.addReports(a, reports[a], from)
		if from.history {
			a.adoptHistory(u)
		}
	}

	var only *account
	if len(accounts) == 1 {
		only = accounts[0]
	}
	if u.eventID != "" {
		t.terms = append(t.terms, term{u.eventID, record.TermEventID, only, u.seq})
	}
	if u.object.id != 0 && (only == nil || only.listed.id != u.object.id) {
		t.terms = append(t.terms, term{u.object.name, record.TermObject, only, u.object.id})
	}
}

// missedBy reports whether the event or duplicate was stored before a destination began to take payment messages.
func (u unread) missedBy(d routes.DestinationRow) bool {
	if u.variant != 0 {
		return u.receivedAt < d.MessagesSince
	}
	return u.seq <= d.MissedUntil
}

// addFormerStatuses gives a new payment what the store knows about it from events that can no longer be read.
func (t *tx) addFormerStatuses(a *account, u unread, former map[string][]formerStatus) {
	settings := a.source.settings
	statuses := former[a.ID]
	// A related object, such as a charge, speaks for its payment. A standing address or an order does not.
	if !settings.OwnObjects && len(u.reports) == 1 && !strings.Contains(a.ID, u.object.name) {
		statuses = slices.Concat(statuses, former[u.object.name])
	}
	var reports []payment.Report
	for _, f := range statuses {
		otherObject := u.object.name == a.ID && u.object.kind != f.kind
		if outcome := settings.OutcomeOf(a.Kind, f.status); outcome != "" && !otherObject {
			reports = append(reports, payment.Report{Outcome: outcome, Status: f.status})
		}
	}
	if len(reports) > 0 && u.object.createdAt != 0 {
		a.createdAt = min(a.createdAt, u.object.createdAt)
	}
	t.addReports(a, reports, origin{at: a.createdAt, history: true})
}

// adoptHistory keeps an old payment from becoming stuck because of the upgrade. It also corrects an object that shows a
// status which came too late.
func (a *account) adoptHistory(u unread) {
	a.Ended, a.changed = a.listed.madeForPayment || a.listed.final, true
	if a.listed.madeForPayment || a.listed.lastEvent != u.seq || a.Status == "" || a.source.settings.OwnObjects {
		return
	}
	if shown := a.source.settings.OutcomeOf(a.Kind, a.listed.status); shown != "" && shown.Rank() < a.Outcome.Rank() {
		a.statusAfter = u.seq
	}
}

func (t *tx) markRead(s *source, batch []unread, described bool) {
	if batch[0].variant != 0 {
		for _, u := range batch {
			t.Exec(`UPDATE {variants} SET unread = 0 WHERE event = $1 AND number = $2`, u.seq, u.variant)
		}
		return
	}
	state := record.Done
	if !described {
		state = record.UnreadHistory
	}
	t.LockRows("events", "seq", rowsOf(batch))
	t.Exec(`UPDATE {events} SET unread = $1 WHERE seq`+t.In("$2"), state, rowsOf(batch))
	for _, u := range batch {
		for _, d := range s.MessageDestinations() {
			if u.damaged && u.state == record.UnreadNew {
				// As a dead letter, the event raises an alert. The provider's resend repairs it, and makes it unread.
				t.Upsert("outcomes", `ON CONFLICT DO NOTHING`).Int("event", u.seq).Int("destination", int64(d.ID)).
					Text("state", string(model.Dead)).Int("attempts", 0).Int("damaged", 1)
			}
		}
	}
}
