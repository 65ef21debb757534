package queue

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/holds"
	"github.com/postern/postern/internal/store/record"
)

// A scan says where to look for one destination's due rows. The zero value asks for a full scan.
//
// While anything holds an old snapshot, PostgreSQL keeps the index entry of every row that has been delivered, and a
// scan from the start must pass them all. So most scans start where the last one did. Now and then, a full scan finds
// the rows that were committed behind that point, and the leases that have expired.
type scan struct {
	from int64
	// The last full scan was at fullAt, and the next one is due at nextFullAt.
	fullAt, nextFullAt int64
}

const (
	// scanOverlap allows for rows that became due before they were committed.
	scanOverlap   = 250 * time.Millisecond
	fullScanEvery = 2 * time.Second
	// A full scan that has become slow is followed by a pause that is slowScanFactor times as long.
	slowScanFactor = 20
)

// A dueRow is a queue row that has a due time.
type dueRow struct {
	model.QueueRow
	dueAt, leasedAt     int64
	failures, bodyBytes int
}

// leaseDue fills in the exchange's batch, and moves its scan on.
func (x *exchange) leaseDue() {
	request, batch := x.request, &x.batch
	if request.Count == 0 {
		batch.Waiting = true
		return
	}
	if holds.IsHeld(x.Tx, request.Destination, request.Route) {
		batch.Held, x.scan = true, scan{}
		return
	}
	due := x.scanDue()
	taken, bytesLeft := 0, request.Bytes
	for _, row := range due[:min(len(due), request.Count)] {
		if row.bodyBytes > bytesLeft {
			batch.NextBytes = row.bodyBytes
			break
		}
		taken, bytesLeft = taken+1, bytesLeft-row.bodyBytes
	}
	x.lease(due[:taken])

	batch.Waiting = taken == request.Count || taken < len(due)
	if !batch.Waiting {
		next := x.Now
		batch.Waiting = x.Query(`
			SELECT due_at FROM {queue}`+x.IndexedBy("queue_due")+`
			WHERE destination = $1 AND leased_at IS NULL AND due_at > $2 ORDER BY due_at LIMIT 1`,
			request.Destination, x.Now).One(&next)
		batch.NextIn = time.Duration(next-x.Now) * time.Millisecond
	}
}

// scanDue returns the rows that are due, in the order in which they are to be leased.
func (x *exchange) scanDue() []dueRow {
	start := time.Now()
	full := x.Now >= x.scan.nextFullAt || x.Now < x.scan.fullAt
	if full {
		x.reclaimExpired()
		x.scan.from = 0
	}
	const isDue = `leased_at IS NULL AND due_at >= $3 AND due_at <= $4`
	due := x.lockRows("queue_due", isDue+` ORDER BY due_at, event`, x.request.Count, x.scan.from, x.Now)
	if x.request.Latest {
		latest := x.lockRows("queue_due", isDue+` ORDER BY due_at DESC, event DESC`, 1, x.scan.from, x.Now)
		others := slices.DeleteFunc(due, func(row dueRow) bool { return slices.Contains(latest, row) })
		due = slices.Concat(latest, others)
	}
	if full {
		x.scan.fullAt = x.Now
		x.scan.nextFullAt = x.Now + max(fullScanEvery, slowScanFactor*time.Since(start)).Milliseconds()
	}
	x.scan.from = x.Now - scanOverlap.Milliseconds()
	for _, row := range due {
		x.scan.from = min(x.scan.from, row.dueAt)
	}
	return due
}

// lockRows returns up to limit of the destination's rows that no other node has locked. The parameters of the condition
// start at $3.
func (x *exchange) lockRows(index, conditionAndOrder string, limit int, args ...any) []dueRow {
	r := dueRow{QueueRow: model.QueueRow{Destination: x.request.Destination}}
	// The limit has a cast, because SQLite plans a query again each time that a bare parameter after LIMIT is set.
	query := x.Query(`
		SELECT event, coalesce(object, 0), attempts, due_at, coalesce(leased_at, 0), failures,
			coalesce((SELECT body_bytes FROM {events} WHERE seq = q.event), 0)
		FROM {queue} q`+x.IndexedBy(index)+` WHERE destination = $1 AND `+conditionAndOrder+`
		LIMIT CAST($2 AS bigint)`+x.Locking("FOR UPDATE SKIP LOCKED"), append([]any{r.Destination, limit}, args...)...)
	return db.All(query, &r, &r.Event, &r.Object, &r.Attempts, &r.dueAt, &r.leasedAt, &r.failures, &r.bodyBytes)
}

// reclaimExpired makes the rows whose leases have expired due again.
func (x *exchange) reclaimExpired() {
	isExpired := `leased_at IS NOT NULL AND due_at <= $3`
	if x.request.Pull != nil {
		// A consumer's lease that runs out is a failed attempt, which recordPulled records.
		isExpired += ` AND lease_key = ''`
	}
	unfinished := model.Attempt{Error: "no result: the gateway stopped, or the lease ran out"}
	var events []int64
	for _, row := range x.lockRows("queue_leased", isExpired+` ORDER BY due_at`, db.SweepRows, x.Now) {
		events = append(events, row.Event)
		insertAttempt(x.Tx, row.QueueRow, row.leasedAt, unfinished)
	}
	if len(events) > 0 {
		x.Exec(`UPDATE {queue} SET leased_at = NULL, waiting_since = due_at WHERE destination = $1 AND event`+x.In("$2"),
			x.request.Destination, events)
	}
}

// lease takes leases on rows, and reads their events.
func (x *exchange) lease(rows []dueRow) {
	if len(rows) == 0 {
		return
	}
	leases, events := map[int64]*model.Lease{}, make([]int64, len(rows))
	key := ""
	if x.request.Pull != nil {
		key = rand.Text()
	}
	for i, row := range rows {
		row.Attempts++
		l := &model.Lease{Failures: row.failures, Token: model.FencingToken{QueueRow: row.QueueRow, LeasedAt: x.Now}}
		if key != "" {
			l.Receipt = receiptOf(key, row.QueueRow)
		}
		x.batch.Leases = append(x.batch.Leases, l)
		leases[row.Event], events[i] = l, row.Event
	}
	x.Exec(`UPDATE {queue} SET attempts = attempts + 1, leased_at = $1, due_at = $2, lease_key = $3
		WHERE destination = $4 AND event`+x.In("$5"),
		x.Now, x.Now+x.request.Duration.Milliseconds(), key, x.request.Destination, events)
	x.events = x.readEvents(events, leases, !x.withoutPayloads)
	if len(x.events) == len(rows) {
		return
	}
	for _, row := range rows {
		if _, found := x.events[row.Event]; !found {
			x.addPlaceholder(row.QueueRow)
		}
	}
	x.events = x.readEvents(events, leases, !x.withoutPayloads)
}

// readEvents fills in all of each lease except for its payload, and returns the events by their row numbers.
func (x *exchange) readEvents(events []int64, leases map[int64]*model.Lease, withPayloads bool) map[int64]record.Event {
	query := x.Query(`
		SELECT `+record.Columns+`, e.seq, e.received_at,
			coalesce((SELECT s.name FROM {destinations} d JOIN {sources} s ON s.id = d.source WHERE d.id = $1), ''),
			(SELECT name FROM {destinations} WHERE id = $1),
			e.is_message, (SELECT messages_since <> 0 FROM {destinations} WHERE id = $1), e.happened_at,
			coalesce(g.rank, 0), coalesce(g.happened_at, 0), coalesce(g.version, 0),
			coalesce((SELECT rank FROM {progress} WHERE object = e.object AND destination = 0 AND happened_at >= e.happened_at), 0)
		FROM {events} e`+record.JoinPayloads(withPayloads)+`
			LEFT JOIN {progress} g ON g.object = e.object AND g.destination = $1
		WHERE e.seq`+x.In("$2"), x.request.Destination, events)
	read := make(map[int64]record.Event, len(events))
	var e record.Event
	var route model.Route
	var seq, receivedAt, happenedAt, sentVersion, foundRank int64
	var isMessage, takesMessages bool
	var reached model.Stage
	for range query.Each(append(e.Fields(x.Conn), &seq, &receivedAt, &route.Source, &route.Destination,
		&isMessage, &takesMessages, &happenedAt, &reached.Rank, &reached.At, &sentVersion, &foundRank)...) {
		l := leases[seq]
		l.Event = inbox.Event{
			ID: dedupe.FormatID(e.Identity), Source: route.Source, EventID: e.EventID, Type: e.Type,
			Object: e.Object, Status: e.Status, Sequence: e.Sequence,
			ReceivedAt: db.FromMillis(receivedAt), KeyID: e.KeyID, TraceID: e.TraceID,
		}
		l.Destination, l.Attempt, l.OtherFormat = route.Destination, int(l.Token.Attempts), isMessage != takesMessages
		l.Token.Identity = e.Identity
		stage := model.Stage{Rank: e.Rank, At: happenedAt}
		switch {
		case isMessage:
			l.Stale, l.Token.Version = e.Sequence < sentVersion, max(e.Sequence, sentVersion)
		case model.IsStale(e.Rank, foundRank) && foundRank >= int64(payment.Paid.EventRank()):
			l.Stale, x.overruled = true, append(x.overruled, l)
		default:
			l.Stale, l.Token.Reached = stage.IsStale(reached) || model.IsStale(e.Rank, foundRank), reached.With(stage)
		}
		read[seq] = e
	}
	return read
}

// addPlaceholder stands in for a queued event whose row is missing. Its delivery can then become a dead letter, which
// is listed and handled like any other.
func (x *exchange) addPlaceholder(row model.QueueRow) {
	at := record.Position{Seq: row.Event, Object: row.Object}
	var salt []byte
	x.Query(`SELECT s.id, s.salt FROM {destinations} d JOIN {sources} s ON s.id = d.source WHERE d.id = $1`,
		row.Destination).One(&at.Source, &salt)
	unique := binary.BigEndian.AppendUint64(nil, uint64(row.Event))
	unique = binary.BigEndian.AppendUint64(unique, uint64(x.Now))
	at.Identity = dedupe.Hash(dedupe.Identity, salt, unique)
	x.keys.Add(at.Identity, dedupe.Identity, row.Event)
	record.InsertEvent(x.Tx, at, &model.Arrival{ReceivedAt: db.FromMillis(x.Now)})
}
