package db

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"
)

const (
	// stallAfter is how long a commit may take before the store counts as down.
	stallAfter = 5 * time.Second
	// idleAfter is longer than a pause between two commits under load.
	idleAfter = 20 * time.Millisecond
	// probeBytes is more than an ordinary commit writes, so that a nearly full disk does not pass for a working one.
	probeBytes = 256 << 10
)

// Ready returns nil unless commits are failing or stalled. After a failure it tries a commit itself, because a node
// that is not ready gets no traffic that could show that it works again.
func (d *DB) Ready(ctx context.Context) error {
	if err := d.CheckFiles(); err != nil {
		return err
	}
	w := d.writer
	w.mu.Lock()
	failure, busySince := w.failure, w.busySince
	w.mu.Unlock()
	if !busySince.IsZero() && time.Since(busySince) > stallAfter {
		return fmt.Errorf("a commit has been running for %s", time.Since(busySince).Round(time.Second))
	}
	if failure == nil {
		return nil
	}
	if err := d.Do(ctx, SharedLock, func(t *Tx) {
		t.TakeSpace(probeBytes)
		t.Probe(probeBytes)
	}); err != nil {
		return Wrap("commits are failing", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = nil
	return nil
}

// Probe writes that many bytes. They are random, because a database may skip a write that changes nothing.
func (t *Tx) Probe(size int) {
	fill := make([]byte, size)
	_, _ = rand.Read(fill) // It never fails.
	t.Exec(`INSERT INTO {probe} (id, fill) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET fill = excluded.fill`, fill)
}

// NoteFault makes the database count as not ready, until a commit proves that it works.
func (d *DB) NoteFault(err error) {
	d.writer.mu.Lock()
	defer d.writer.mu.Unlock()
	d.writer.failure, d.writer.failedAt = err, time.Now()
}

// LastFault returns when NoteFault was last called.
func (d *DB) LastFault() time.Time {
	d.writer.mu.Lock()
	defer d.writer.mu.Unlock()
	return d.writer.failedAt
}

// Waiting counts the writes that wait behind a commit.
func (d *DB) Waiting() int {
	d.writer.mu.Lock()
	defer d.writer.mu.Unlock()
	return len(d.writer.waiting)
}

// Load is how many writes have lately shared one commit, or 0 if nothing has been committed lately.
// Unlike [DB.Waiting], it
// is hardly raised by one slow commit.
func (d *DB) Load() float64 {
	d.writer.mu.Lock()
	defer d.writer.mu.Unlock()
	if d.writer.running == 0 && time.Since(d.writer.idleSince) > idleAfter {
		return 0
	}
	return d.writer.batchSize
}
