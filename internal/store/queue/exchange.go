package queue

import (
	"bytes"
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
)

// An exchange is the transaction of one call of Exchange.
type exchange struct {
	*db.Tx
	keys    *dedupe.Keys
	request model.LeaseRequest
	// withoutPayloads leaves the payloads to be read after the commit.
	withoutPayloads bool
	scan            scan

	batch model.LeaseBatch
	// events holds the leased events by their row numbers. They have not been checked yet.
	events map[int64]record.Event
	// overruled lists the leases that are stale whatever money they bring, because their payment was found to be paid.
	overruled []*model.Lease
}

// Exchange records outcomes and then leases the deliveries that are due, oldest first, in one commit. It ignores an
// outcome whose lease has expired. After an error, the same outcomes may be given again.
func (s *Store) Exchange(
	ctx context.Context, outcomes []model.Outcome, request model.LeaseRequest,
) (model.LeaseBatch, error) {
	x, err := s.commitExchange(ctx, outcomes, request, false)
	if s.parts.DB.IsDamage(err) {
		// One payload that cannot be read fails the whole transaction, and it must not stop the other deliveries.
		x, err = s.commitExchange(ctx, outcomes, request, true)
	}
	if err == nil && x.withoutPayloads {
		err = s.readPayloads(ctx, x)
	}
	if err != nil {
		return model.LeaseBatch{}, db.Wrap("exchange leases", err)
	}
	// This is done after the commit, so that no other write waits for the hashing.
	for _, l := range x.batch.Leases {
		if l.Damage == "" {
			attachPayload(l, x.events[l.Token.Event])
		}
		if l.Damage != "" {
			s.parts.Damaged.Store(true)
		} else if err := s.addMoney(ctx, x, l); err != nil {
			return model.LeaseBatch{}, db.Wrap("read a leased event's payment", err)
		}
	}
	return x.batch, nil
}

func (s *Store) commitExchange(
	ctx context.Context, outcomes []model.Outcome, request model.LeaseRequest, withoutPayloads bool,
) (*exchange, error) {
	s.mu.Lock()
	lastScan := s.scans[request.Destination]
	s.mu.Unlock()
	x, err := db.Write(ctx, s.parts.DB, db.SharedLock, func(t *db.Tx) *exchange {
		x := &exchange{Tx: t, request: request, withoutPayloads: withoutPayloads, scan: lastScan}
		x.keys = s.parts.Index.Begin(t)
		s.endLeases(x, outcomes)
		x.leaseDue()
		return x
	})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parts.PartialScans {
		s.scans[request.Destination] = x.scan
	}
	if len(x.batch.Leases) >= drainingFrom {
		s.drainedAt = time.Now()
	}
	return x, nil
}

func (s *Store) endLeases(x *exchange, outcomes []model.Outcome) {
	if x.request.Pull == nil {
		rowOf := func(o model.Outcome) model.QueueRow { return o.Lease.Token.QueueRow }
		for destination, outcomes := range byDestination(outcomes, rowOf) {
			x.recordOutcomes(destination, x.lockCurrent(destination, outcomes))
		}
		return
	}
	if madeDue := x.recordPulled(outcomes); madeDue {
		// The consumer that is waiting for it may be on another node.
		s.parts.Signals.AfterCommit(x.Tx, x.request.Destination)
	}
	if x.request.Pull.EndExpired {
		x.findNextExpiry()
	}
}

// readPayloads reads the payloads of the leases one by one, outside any transaction.
func (s *Store) readPayloads(ctx context.Context, x *exchange) error {
	for _, l := range x.batch.Leases {
		e, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) record.Event {
			e, _ := record.Read(q, l.Token.Event)
			return e
		})
		switch {
		case s.parts.DB.IsDamage(err):
			l.Damage = model.PayloadUnreadable
		case err != nil:
			return err
		case bytes.Equal(e.Identity, l.Token.Identity):
			x.events[l.Token.Event] = e
		}
	}
	return nil
}

// attachPayload gives a lease its payload if the event passes its checks, and its Damage if not.
func attachPayload(l *model.Lease, e record.Event) {
	header, damage := e.Check()
	switch {
	case e.ErasedAt != 0:
		l.Damage = record.PayloadMissing
	case damage != "":
		l.Damage = damage
	default:
		l.ContentType, l.Header, l.Body = e.ContentType, header, e.Body
	}
}
