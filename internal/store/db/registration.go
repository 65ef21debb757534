package db

import (
	"context"
	"errors"
)

// A process records its configuration in the store, and a failover or a restore can undo that. So each registration
// has a number, its generation. Every transaction compares the stored generation with ours before it does any work.

// ErrRegistrationLost means that the store has another generation than this process.
var ErrRegistrationLost = errors.New("the store no longer has this node's configuration")

// OnLostRegistration sets the function that calls [DB.Register] again after a loss. It is given the generation that was
// lost. Call OnLostRegistration before the first Register.
func (d *DB) OnLostRegistration(registerAgain func(ctx context.Context, generation int64) error) {
	d.registerAgain = registerAgain
}

// submit commits a job. If the store has lost the registration, it registers again first.
func (d *DB) submit(ctx context.Context, j *job) error {
	for {
		generation := d.Generation()
		err := d.writer.do(ctx, j)
		if !errors.Is(err, ErrRegistrationLost) {
			return err
		}
		if err := d.registerAgain(ctx, generation); err != nil {
			d.NoteFault(err)
			return err
		}
	}
}

// Register runs record under the exclusive lock, even if the registration is lost, and starts a new generation. Calls
// must not overlap.
func (d *DB) Register(ctx context.Context, record func(*Tx)) error {
	var next int64
	err := d.writer.do(ctx, &job{lock: ExclusiveLock, registers: true, task: single(func(t *Tx) {
		record(t)
		next = max(t.generation, t.storedGeneration) + 1
		t.Exec(`
			INSERT INTO {registrations} (process, generation) VALUES ($1, $2)
			ON CONFLICT (process) DO UPDATE SET generation = $2`, d.process, next)
	})})
	if err == nil {
		d.generation.Store(next)
	}
	return err
}

// Generation returns the generation of the last registration, or 0 before the first.
func (d *DB) Generation() int64 { return d.generation.Load() }

// CheckRegistration does for an idle process what every transaction does: it registers again after a loss.
func (d *DB) CheckRegistration(ctx context.Context) error {
	generation := d.Generation()
	stored, err := Read(ctx, d, func(q *Conn) int64 {
		return q.Query(`SELECT generation FROM {registrations} WHERE process = $1`, d.process).Int()
	})
	if err != nil || stored == generation {
		return err
	}
	return d.Do(ctx, SharedLock, func(*Tx) {})
}

// RegistrationLost reports whether the stored generation differs from ours. It may be higher: then a registration that
// seemed to fail was committed, and must be undone.
func (t *Tx) RegistrationLost() bool { return t.generation != 0 && t.storedGeneration != t.generation }

// CommitsLost reports whether the store lacks this process's last registration, and so has lost commits.
func (t *Tx) CommitsLost() bool { return t.storedGeneration < t.generation }
