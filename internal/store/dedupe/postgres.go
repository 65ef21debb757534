package dedupe

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
)

// Postgres is the index on PostgreSQL. Keys go straight into their table, whose unique index decides between nodes.
type Postgres struct {
	db    *db.DB
	epoch func() (string, bool)

	mu sync.Mutex
	// samples are some events that this node has lately stored. After a failover, they show whether any were lost.
	samples []sample
	// checkedEpoch is the last epoch in which the samples were looked for.
	checkedEpoch string
}

type sample struct {
	identity Key
	at       time.Time
}

const (
	// One event of the last commit in each sampleStep is kept. A failover takes longer than that, so the last commit
	// before a failover is among the samples.
	sampleStep = 100 * time.Millisecond
	maxSamples = 100
	// The key of an event that is older than sampleAge may have been pruned.
	sampleAge = time.Hour
)

// NewPostgres returns the index. It takes its epoch from the server's.
func NewPostgres(d *db.DB, epoch func() (string, bool)) *Postgres {
	return &Postgres{db: d, epoch: epoch}
}

// Begin must be called at most once in a transaction.
func (p *Postgres) Begin(t *db.Tx) *Keys {
	k := &Keys{tx: t, index: p, added: map[Key]Entry{}}
	t.BeforeCommit(func() {
		for _, key := range Sorted(k.reserved) {
			if _, replaced := k.added[key]; replaced {
				t.Exec(`DELETE FROM postern.marks WHERE digest = $1 AND ref = $2`, key[:], ForOlderNodes)
			}
		}
		for _, key := range Sorted(k.added) {
			addRow(t.InsertNew("marks"), key, k.added[key])
		}
	})
	t.AfterCommit(func() {
		for key, e := range k.added {
			if e.Kind == Identity && e.Ref > NoEvent {
				p.addSample(key)
				return
			}
		}
	})
	return k
}

// Find reads the table.
func (*Postgres) Find(q *db.Conn, key Key) Entry { return findInTable(q, key) }

// Epoch returns the server's epoch.
func (p *Postgres) Epoch() (string, bool) { return p.epoch() }

// Warm has nothing to do.
func (*Postgres) Warm(context.Context) error { return nil }

// Flush has nothing to do.
func (*Postgres) Flush(context.Context) error { return nil }

func (p *Postgres) addSample(identity Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.samples) - 1; last >= 0 && time.Since(p.samples[last].at) < sampleStep {
		p.samples[last].identity = identity
		return
	}
	p.samples = append(p.samples[max(len(p.samples)-maxSamples, 0):], sample{identity, time.Now()})
}

// Maintain records a loss if the epoch has changed, and the server lacks one of the samples.
func (p *Postgres) Maintain(ctx context.Context) error {
	epoch, valid := p.epoch()
	p.mu.Lock()
	samples, checked := slices.Clone(p.samples), p.checkedEpoch
	p.mu.Unlock()
	if !valid || epoch == checked {
		return nil
	}
	if err := p.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		lost := func(s sample) bool { return time.Since(s.at) <= sampleAge && p.Find(t.Conn, s.identity).Ref < NoEvent }
		if slices.ContainsFunc(samples, lost) {
			audit.NoteLoss(t, audit.LostByFailover)
		}
	}); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Drop those samples, so that one loss is recorded once.
	p.samples = slices.DeleteFunc(p.samples, func(s sample) bool { return slices.Contains(samples, s) })
	p.checkedEpoch = epoch
	return nil
}
