// Package keys merges the configuration's keys with the stored keys, gives the result to a node's verifiers and guards,
// and makes an operator's changes to keys. Start at [Ring].
package keys

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// A Holder is what a key belongs to: a source, or a client of an API.
type Holder struct {
	Source string
	API    string
	Client string
}

func (h Holder) String() string {
	if h.Source != "" {
		return "source " + h.Source
	}
	return "client " + h.Client + " of API " + h.API
}

// Flags returns the command-line flags that name the holder.
func (h Holder) Flags() string {
	if h.Source != "" {
		return "--source " + h.Source
	}
	return "--api " + h.API + " --client " + h.Client
}

// A Store stores keys.
type Store interface {
	KeyRevision(ctx context.Context) (int64, error)
	Keys(ctx context.Context) (model.KeySnapshot, error)
	// ChangeKeys commits the change that decide returns, together with its audit record.
	ChangeKeys(ctx context.Context, action, subject string,
		decide func(model.KeySnapshot) (model.KeyChange, error)) (revision int64, err error)
}

// Peers returns the other running nodes.
type Peers func(context.Context) ([]model.Node, error)

// A Ring holds one node's keys. It is safe for concurrent use.
type Ring struct {
	store   Store
	peers   Peers
	publish func(*spec.Gateway)
	log     *slog.Logger

	// applying keeps older keys from replacing newer ones.
	applying sync.Mutex
	current  atomic.Pointer[view]
}

// New returns a ring that has no configuration yet. Whenever the keys change, the ring calls publish with a gateway
// whose verifiers have the new keys. Publish must copy the sources that it keeps.
func New(store Store, peers Peers, publish func(*spec.Gateway), log *slog.Logger) *Ring {
	r := &Ring{store: store, peers: peers, publish: publish, log: log}
	r.current.Store(&view{setup: new(setup)})
	return r
}

// Configure applies a configuration, whole or not at all. Guards has an entry for each API that the node serves.
// If strict is set, a stored key that cannot be used is an error.
//
// Register must run the check inside the commit that records the configuration. Then a refused configuration leaves the
// store unchanged.
func (r *Ring) Configure(g *spec.Gateway, guards map[string]Guard, strict bool,
	register func(model.KeyCheck) error) error {
	s, err := newSetup(g, guards)
	if err != nil {
		return err
	}
	r.applying.Lock()
	defer r.applying.Unlock()
	c := &candidate{setup: s, strict: strict}
	if err := register(c); err != nil {
		return err
	}
	r.noteReplacements(r.current.Load().setup, s)
	r.use(c)
	return nil
}

// Refresh applies any change to the stored keys.
func (r *Ring) Refresh(ctx context.Context) error {
	revision, err := r.store.KeyRevision(ctx)
	if err != nil || revision == r.Revision() {
		return err
	}
	r.applying.Lock()
	defer r.applying.Unlock()
	snapshot, err := r.store.Keys(ctx)
	if err != nil {
		return err
	}
	c := &candidate{setup: r.current.Load().setup}
	if err := c.Check(snapshot); err != nil {
		return err
	}
	r.use(c)
	return nil
}

// use applies a candidate that has passed its check.
func (r *Ring) use(c *candidate) {
	for _, use := range c.uses {
		use()
	}
	r.publish(&c.setup.gateway)
	r.current.Store(c.view)
	for _, warning := range c.warnings {
		r.log.Warn(warning)
	}
}

// Revision returns the revision of the stored keys that this node uses.
func (r *Ring) Revision() int64 { return r.current.Load().revision }

// Owner returns the store's name for a holder, or "" if it is not configured.
func (r *Ring) Owner(h Holder) model.KeyOwner { return r.current.Load().setup.owners[h] }

// Masters returns the fingerprints of the master keys.
func (r *Ring) Masters() (fingerprints []string) {
	for _, m := range r.current.Load().setup.masters {
		fingerprints = append(fingerprints, m.fingerprint)
	}
	return fingerprints
}

// Holders returns the configured holders, sorted.
func (r *Ring) Holders() []Holder {
	v := r.current.Load()
	unconfigured := func(h Holder) bool { return v.setup.owners[h] == "" }
	return slices.DeleteFunc(append([]Holder{}, v.holders()...), unconfigured)
}
