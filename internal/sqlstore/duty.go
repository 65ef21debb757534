package sqlstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"
)

// A duty is held for dutyLease, and renewed three times as often.
const dutyLease = 30 * time.Second

// RunSingleton runs a periodic job, unless another node is running it or began it less
// than about one period ago. The job's context ends if the duty is lost.
func (s *Store) RunSingleton(ctx context.Context, name string, every time.Duration, run func(context.Context) error) error {
	if !s.dialect.shared {
		return run(ctx)
	}
	holder := rand.Text()
	taken, err := write(ctx, s, together, func(t *tx) (int64, error) {
		// A little early, so that one node's timer does not miss every other turn.
		return t.exec(`
			INSERT INTO duties AS d (name, holder, begun_at, held_until) VALUES (?1, ?2, ?3, ?4)
			ON CONFLICT (name) DO UPDATE SET holder = ?2, begun_at = ?3, held_until = ?4
			WHERE d.held_until <= ?3 AND d.begun_at <= ?5`,
			name, holder, t.now, t.now+dutyLease.Milliseconds(), t.now-(every-every/10).Milliseconds())
	})
	if err != nil || taken == 0 {
		return err
	}
	hold := func(ctx context.Context, d time.Duration) error {
		held, err := write(ctx, s, together, func(t *tx) (int64, error) {
			return t.exec(`UPDATE duties SET held_until = ? WHERE name = ? AND holder = ?`, t.now+d.Milliseconds(), name, holder)
		})
		if err == nil && held == 0 {
			err = fmt.Errorf("another node took over %s", name)
		}
		return err
	}

	running, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error)
	go func() { done <- run(running) }()
	for renew := time.Tick(dutyLease / 3); ; {
		select {
		case <-renew:
			if err := hold(ctx, dutyLease); err != nil {
				cancel()
				return errors.Join(err, <-done)
			}
		case err := <-done:
			return errors.Join(err, hold(ctx, 0))
		}
	}
}
