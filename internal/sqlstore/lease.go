package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
)

// A scan says where to look for one destination's due rows.
//
// While anything holds an old snapshot, PostgreSQL keeps the index entry of every
// row that has been delivered, and a search from the start passes them all. So
// most searches start where the last one did, and a full one now and then finds
// what has been committed behind that, and the leases that ran out.
type scan struct {
	from int64
	// The last full search was at fullAt, and the next is due at fullBy.
	fullAt, fullBy int64
}

const (
	// scanOverlap allows for rows that fell due before they were committed.
	scanOverlap = 250 * time.Millisecond
	fullEvery   = 2 * time.Second
	// fullShare spaces out full searches that have become slow.
	fullShare = 20
)

// A head is a queue row that has a due time.
type head struct {
	queueRow
	dueAt, leasedAt     int64
	failures, bodyBytes int
}

func (t *tx) heads(destination model.DestinationID, index, rest string, args ...any) ([]head, error) {
	return rowsOf(t, func(rows *sql.Rows) (h head, err error) {
		h.destination = destination
		err = rows.Scan(&h.event, &h.object, &h.attempts, &h.dueAt, &h.leasedAt, &h.failures, &h.bodyBytes)
		return h, err
	}, `
		SELECT event, coalesce(object, 0), attempts, due_at, coalesce(leased_at, 0), failures,
			coalesce((SELECT body_bytes FROM events WHERE seq = q.event), 0)
		FROM queue q INDEXED BY `+index+` WHERE destination = ? AND `+rest+` /*shared: FOR UPDATE SKIP LOCKED */`,
		append([]any{int64(destination)}, args...)...)
}

// grant moves the scan on.
func (t *tx) grant(demand leasing, s *scan) (grant model.LeaseBatch, err error) {
	if demand.Count == 0 {
		return model.LeaseBatch{Waiting: true}, nil
	}
	if held, err := t.isHeld(demand.Destination, demand.Route); held || err != nil {
		s.fullBy = 0
		return model.LeaseBatch{Held: true}, err
	}
	start := time.Now()
	full := !t.shared || t.now >= s.fullBy || t.now < s.fullAt
	if full {
		if err := t.reclaim(demand.Destination); err != nil {
			return model.LeaseBatch{}, err
		}
		s.from = 0
	}
	heads, err := t.due(demand, s.from)
	if err != nil {
		return model.LeaseBatch{}, err
	}
	if full {
		s.fullAt, s.fullBy = t.now, t.now+max(fullEvery, fullShare*time.Since(start)).Milliseconds()
	}
	s.from = t.now - scanOverlap.Milliseconds()
	taken := 0
	for i, h := range heads {
		s.from = min(s.from, h.dueAt)
		switch {
		case i != taken || taken == demand.Count:
		case h.bodyBytes > demand.Bytes:
			grant.NextBytes = h.bodyBytes
		default:
			taken, demand.Bytes = taken+1, demand.Bytes-h.bodyBytes
		}
	}
	if grant.Leases, err = t.lease(heads[:taken], demand); err != nil {
		return model.LeaseBatch{}, err
	}
	if grant.Waiting = taken == demand.Count || taken < len(heads); !grant.Waiting {
		next := t.now
		grant.Waiting, err = t.row([]any{&next}, `
			SELECT due_at FROM queue INDEXED BY queue_due WHERE destination = ? AND leased_at IS NULL AND due_at > ?
			ORDER BY due_at LIMIT 1`, int64(demand.Destination), t.now)
		grant.NextIn = time.Duration(next-t.now) * time.Millisecond
	}
	return grant, err
}

func (t *tx) due(demand leasing, from int64) ([]head, error) {
	const isDue = `leased_at IS NULL AND due_at >= ? AND due_at <= ? `
	heads, err := t.heads(demand.Destination, `queue_due`, isDue+`ORDER BY due_at, event LIMIT ?`, from, t.now, demand.Count)
	if err != nil || !demand.Latest {
		return heads, err
	}
	latest, err := t.heads(demand.Destination, `queue_due`, isDue+`ORDER BY due_at DESC, event DESC LIMIT 1`, from, t.now)
	return slices.Concat(latest, slices.DeleteFunc(heads, func(h head) bool { return slices.Contains(latest, h) })), err
}

// reclaim makes the rows whose leases have run out due again.
func (t *tx) reclaim(destination model.DestinationID) error {
	lost, err := t.heads(destination, `queue_leased`, `leased_at IS NOT NULL AND due_at <= ? ORDER BY due_at LIMIT ?`, t.now, sweepRows)
	if err != nil || len(lost) == 0 {
		return err
	}
	var events set
	for _, h := range lost {
		events = append(events, h.event)
		t.record(h.queueRow, h.leasedAt, model.Attempt{Error: "no result: the gateway stopped, or the lease ran out"})
	}
	_, err = t.exec(`UPDATE queue SET leased_at = NULL, waiting_since = due_at WHERE destination = ? AND event`+inSet,
		int64(destination), events)
	return err
}

func (t *tx) lease(heads []head, demand leasing) ([]*model.Lease, error) {
	if len(heads) == 0 {
		return nil, nil
	}
	leases, byEvent := make([]*model.Lease, len(heads)), map[int64]*model.Lease{}
	for i, h := range heads {
		h.attempts++
		leases[i] = &model.Lease{Failures: h.failures, Token: model.FencingToken{
			QueueRow: model.QueueRow{Destination: h.destination, Event: h.event, Object: h.object, Attempts: h.attempts}, LeasedAt: t.now,
		}}
		byEvent[h.event] = leases[i]
	}
	events := set(sortedIDs(byEvent))
	if _, err := t.exec(`UPDATE queue SET attempts = attempts + 1, leased_at = ?, due_at = ? WHERE destination = ? AND event`+inSet,
		t.now, t.now+demand.Duration.Milliseconds(), int64(demand.Destination), events); err != nil {
		return nil, err
	}
	found, err := t.readLeases(byEvent, demand)
	if err != nil || found == len(leases) {
		return leases, err
	}
	for _, l := range leases {
		if demand.stored[l] == nil {
			if err := t.addPlaceholder(rowOf(l)); err != nil {
				return nil, err
			}
		}
	}
	_, err = t.readLeases(byEvent, demand)
	return leases, err
}

// readLeases reads the leases' events, and returns how many it found.
func (t *tx) readLeases(byEvent map[int64]*model.Lease, demand leasing) (int, error) {
	withPayload := `p.event = e.seq`
	if demand.apart {
		withPayload = `false`
	}
	found, err := rowsOf(t, func(rows *sql.Rows) (int64, error) { return scanLease(rows, byEvent, demand.stored) }, `
		SELECT `+storedColumns+`, e.seq,
			coalesce((SELECT s.name FROM destinations d JOIN sources s ON s.id = d.source WHERE d.id = ?1), ''),
			(SELECT name FROM destinations WHERE id = ?1), e.received_at,
			coalesce((SELECT rank FROM progress WHERE object = e.object AND destination = ?1), 0)
		FROM events e LEFT JOIN payloads p ON `+withPayload+` WHERE e.seq`+inSet, int64(demand.Destination), set(sortedIDs(byEvent)))
	return len(found), err
}

func scanLease(rows *sql.Rows, byEvent map[int64]*model.Lease, stored map[*model.Lease]*storedEvent) (seq int64, err error) {
	var d inbox.Delivery
	var receivedAt, given int64
	e := new(storedEvent)
	if err := rows.Scan(append(e.cells(), &seq, &d.Source, &d.Destination, &receivedAt, &given)...); err != nil {
		return 0, err
	}
	l := byEvent[seq]
	d.ID, d.EventID, d.Type, d.Status = formatID(e.identity), e.eventID, e.eventType, e.status
	d.Object, d.Sequence, d.KeyID, d.TraceID = e.object, e.sequence, e.keyID, e.traceID
	d.ReceivedAt, d.Attempt, d.Stale = fromMillis(receivedAt), int(rowOf(l).attempts), e.rank > 0 && given > e.rank
	l.Delivery, l.Token.Rank, l.Token.Identity, stored[l] = d, e.rank, e.identity, e
	return seq, nil
}

// open gives a lease its payload, if that passes its checks. It is done after the
// commit, so that no other write waits for the hashing.
func open(l *model.Lease, e *storedEvent) {
	if l.Damage != "" {
		return
	}
	header, damage := e.check()
	if e.erasedAt != 0 {
		damage = payloadMissing
	}
	if l.Damage = damage; damage == "" {
		l.ContentType, l.Header, l.Body = e.contentType, header, e.body
	}
}

// readApart reads the payloads of leases one by one, outside any transaction.
func (s *Store) readApart(ctx context.Context, leases []*model.Lease, stored map[*model.Lease]*storedEvent) error {
	for _, l := range leases {
		e, err := readStored(ctx, s.reader, rowOf(l).event)
		switch {
		case s.db.IsDamage(err):
			l.Damage = payloadBroken
		case err != nil:
			return err
		case e != nil && bytes.Equal(e.identity, l.Token.Identity):
			stored[l] = e
		}
	}
	return nil
}
