// Package quarantine holds a source's deliveries when many distinct requests are replayed at it. A node collects the
// replays that it sees, and the store compares those of all nodes with the source's threshold.
package quarantine

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// A Store counts replays, and starts a quarantine when they reach the threshold.
type Store interface {
	NoteReplays(ctx context.Context, source string, digests [][sha256.Size]byte,
		threshold model.QuarantineThreshold) (began bool, err error)
}

// A Detector collects one node's replays. It is safe for concurrent use.
type Detector struct {
	store    Store
	usualAge func(source string) time.Duration
	log      *slog.Logger

	// flushing makes a second Flush wait until the replays that the first one took are stored.
	flushing sync.Mutex
	mu       sync.Mutex
	// replays has, for each source, the digests of what the replayed requests signed.
	replays map[string]map[[sha256.Size]byte]bool
}

// New returns a detector. UsualAge says how old a source's fresh requests look by this node's clock.
func New(store Store, usualAge func(source string) time.Duration, log *slog.Logger) *Detector {
	return &Detector{store: store, usualAge: usualAge, log: log, replays: map[string]map[[sha256.Size]byte]bool{}}
}

// A replay younger than quickRetry does not count. It may be the provider's own retry, which is identical to the first
// attempt if both are signed in the same second.
const quickRetry = 2 * time.Second

// Verified notes a request if it is a replay.
func (d *Detector) Verified(v ingress.Verified) {
	if !v.Stored || v.Result != model.Replay {
		return
	}
	source := v.Source.Name
	if !v.SignedAt.IsZero() && v.At.Sub(v.SignedAt)-d.usualAge(source) < quickRetry {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.replays[source] == nil {
		d.replays[source] = map[[sha256.Size]byte]bool{}
	}
	if len(d.replays[source]) < spec.MaxQuarantineReplays {
		d.replays[source][v.SignedDigest] = true
	}
}

// Flush gives the noted replays to the store, which may start a quarantine.
func (d *Detector) Flush(ctx context.Context, sources []spec.Source) (err error) {
	d.flushing.Lock()
	defer d.flushing.Unlock()
	d.mu.Lock()
	replays := d.replays
	d.replays = map[string]map[[sha256.Size]byte]bool{}
	d.mu.Unlock()

	// The audit log must name Postern, even if an operator's request caused this flush.
	ctx = model.ActingAs(ctx, model.Actor{})
	for _, s := range sources {
		if len(replays[s.Name]) == 0 || s.Quarantine.Replays == 0 {
			continue
		}
		began, failure := d.store.NoteReplays(ctx, s.Name, slices.Collect(maps.Keys(replays[s.Name])), s.Quarantine)
		err = errors.Join(err, failure)
		if began {
			d.log.Warn("a burst of replays has put a source in quarantine",
				"source", s.Name, "cooldown", s.Quarantine.Cooldown.String())
		}
	}
	return err
}
