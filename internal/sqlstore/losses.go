package sqlstore

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/model"
)

const lostByFailover = "It was restored, or replaced by a standby that lagged."

// LastLoss returns the latest loss that was noticed after a time, if there is one.
func (s *Store) LastLoss(ctx context.Context, after time.Time) (loss model.Loss, found bool, err error) {
	found, err = one(ctx, s.reader, []any{instant{&loss.NoticedAt}, &loss.Cause},
		`SELECT noticed_at, cause FROM losses WHERE noticed_at > ? ORDER BY noticed_at DESC LIMIT 1`, after.UnixMilli())
	return loss, found, err
}

func (t *tx) noteLoss(cause string) error {
	_, err := t.exec(`INSERT INTO losses (noticed_at, cause) VALUES (?, ?) ON CONFLICT DO NOTHING`, t.now, clean(cause, maxDetail))
	return err
}

// A sample holds the identities of some events that this node has lately
// acknowledged. After a failover, they show whether the new server has everything.
type sample struct {
	mu     sync.Mutex
	events []sampled
	// epoch is the server's, when it last had them all.
	epoch string
}

type sampled struct {
	identity digest
	at       time.Time
}

const (
	// The last event of each sampleStep is kept. A failover takes longer than
	// that, so the last event before it is among them.
	sampleStep = 100 * time.Millisecond
	sampleSize = 100
	// The identity of an event older than sampleAge may have been pruned.
	sampleAge = time.Hour
)

func (s *sample) add(identity digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if last := len(s.events) - 1; last >= 0 && now.Sub(s.events[last].at) < sampleStep {
		s.events[last].identity = identity
		return
	}
	s.events = append(s.events[max(len(s.events)-sampleSize, 0):], sampled{identity, now})
}

// checkSample records a loss if the server has changed, and lacks an event of the sample.
func (s *Store) checkSample(ctx context.Context) error {
	epoch := s.cluster.currentEpoch()
	s.sample.mu.Lock()
	events, checked := slices.Clone(s.sample.events), s.sample.epoch
	s.sample.mu.Unlock()
	if epoch == "" || epoch == checked {
		return nil
	}
	if err := s.do(ctx, together, &job{run: func(t *tx) error { return t.noteMissing(events) }}); err != nil {
		return err
	}
	s.sample.mu.Lock()
	defer s.sample.mu.Unlock()
	// One loss is recorded once.
	s.sample.events = slices.DeleteFunc(s.sample.events, func(e sampled) bool { return slices.Contains(events, e) })
	s.sample.epoch = epoch
	return nil
}

func (t *tx) noteMissing(events []sampled) error {
	for _, e := range events {
		if time.Since(e.at) > sampleAge {
			continue
		}
		ref, err := t.refOf(e.identity)
		if err != nil {
			return err
		}
		if ref == unknown {
			return t.noteLoss(lostByFailover)
		}
	}
	return nil
}
