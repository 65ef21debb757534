package ledger

import (
	"bytes"
	"context"
	"slices"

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
	result, err := db.Write(ctx, s.parts.DB, db.SharedLock, func(dbTx *db.Tx) model.ReadResult {
		t := s.begin(dbTx, settings)
		from := t.sourceNamed(r.Source)
		if from.defers {
			return model.ReadResult{Last: r.After}
		}
		if r.Kind != model.ReadHistory && from.settings.Reports != nil && t.hasHistory(from) {
			return model.ReadResult{Last: r.After, More: true, HistoryFirst: true}
		}
		result := model.ReadResult{Last: batch[len(batch)-1].seq, More: more}
		if left := t.read(from, batch); len(left) > 0 {
			result.Last, result.More = left[0].seq-1, true
		}
		result.Changes = t.changes
		return result
	})
	return result, db.Wrap("read events into payments", err)
}

// hasHistory reports whether events from before the source's payments were read are still unread. One of them may say
// that a payment was paid long ago.
func (t *tx) hasHistory(s *source) (unread bool) {
	t.Query(`SELECT `+hasUnread(t.Conn, "$1", record.UnreadHistory)+` OR `+hasUnread(t.Conn, "$1", record.UnindexedHistory), s.ID).
		One(&unread)
	return unread
}

// maxFolded bounds the reports that one transaction adds up. A payment with thousands of reports is slow to add up, and
// on SQLite the providers' requests wait meanwhile.
const maxFolded = 20_000

// read returns the events that it has left for the next transaction.
func (t *tx) read(s *source, batch []unread) (left []unread) {
	described := s.settings.Reports != nil
	if !described && len(s.MessageDestinations()) > 0 {
		t.Refuse("a destination takes payment messages, and this node's settings describe no payments")
	}
	batch = t.stillUnread(batch)
	if len(batch) == 0 {
		return nil
	}
	former := t.prefetch(s, batch)
	for i, u := range batch {
		if t.folded > maxFolded {
			batch, left = batch[:i], batch[i:]
			break
		}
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
	return left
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
	if len(paymentIDs) == 0 {
		return nil
	}
	known := t.loadNamed(s, paymentIDs)
	t.loadReports(known...)
	for _, a := range known {
		orderIDs = append(orderIDs, a.OrderID)
	}
	t.loadOrders(orderIDs, withoutOrder)
	return t.loadFormer(s, slices.Compact(names))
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
			t.addOwnFormer(a, u.object, former[a.ID])
			a.doubtIfPaidBefore(r)
		}
		a.noteRelatedFormer(u, former[u.object.name])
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

	for _, h := range u.hints {
		t.follow(s, &h)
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
