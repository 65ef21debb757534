// Package keys joins a configuration's keys with those in the store, keeps them
// in force on a node, and makes an operator's changes to them.
package keys

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/keyring"
)

// MaxKeys bounds the signatures computed for one forged request.
const MaxKeys = 16

// A Holder is a source, or else an API's client.
type Holder struct {
	Source string `json:"source,omitempty"`
	API    string `json:"api,omitempty"`
	Client string `json:"client,omitempty"`
}

func (h Holder) String() string {
	if h.Source != "" {
		return "source " + h.Source
	}
	return "client " + h.Client + " of API " + h.API
}

// Flags returns the holder as the commands take it.
func (h Holder) Flags() string {
	if h.Source != "" {
		return "--source " + h.Source
	}
	return "--api " + h.API + " --client " + h.Client
}

// A Set is the keys of some holders, each one's oldest first.
type Set map[Holder][]keyring.Key

// A Group is the holders that one verifier or guard serves.
type Group struct {
	// File has the configuration's keys, and an entry for every holder.
	File Set
	// Horizon is how long a sender may go on using a key that it has replaced.
	Horizon time.Duration
	// PublicOnly is set if the sender signs with no shared secret.
	PublicOnly bool
	// Warn names a likely slip in a secret that is usable, or returns "".
	Warn func(keyring.Secret) string
	// Build checks keys, and returns the function that puts them in force.
	Build func(Set) (use func(), err error)
}

// A Plan is what a ring is to hold.
type Plan struct {
	// The first of Masters encrypts, and each decrypts.
	Masters []Master
	Groups  []Group
	// Strict refuses a plan under which a stored key cannot be used.
	Strict bool
	// Applied is called each time that all groups have been given their keys.
	Applied func()
}

// A Store keeps keys.
type Store interface {
	KeyRevision(ctx context.Context) (int64, error)
	Keys(ctx context.Context) (model.KeySnapshot, error)
	// ChangeKeys commits the answer together with its audit record.
	ChangeKeys(ctx context.Context, action, subject string, decide func(model.KeySnapshot) (model.KeyChange, error)) (int64, error)
}

// Peers returns the other running nodes.
type Peers func(context.Context) ([]model.Node, error)

// A Ring is one node's keys. It is safe for concurrent use.
type Ring struct {
	store Store
	peers Peers
	log   *slog.Logger

	// applying keeps older keys from being put in force after newer ones.
	applying sync.Mutex
	current  atomic.Pointer[view]
}

// New returns a ring that has no plan yet.
func New(store Store, peers Peers, log *slog.Logger) *Ring {
	r := &Ring{store: store, peers: peers, log: log}
	r.current.Store(&view{plan: new(plan)})
	return r
}

// A plan is a Plan whose holders the store has named.
type plan struct {
	Plan
	owners map[Holder]model.KeyOwner
}

// Configure puts a plan in force, whole or not at all. It gives register the check
// to make in the commit that records the configuration, so that a plan which is
// refused leaves the store as it was.
func (r *Ring) Configure(p Plan, register func(model.KeyCheck) error) error {
	r.applying.Lock()
	defer r.applying.Unlock()
	c := &candidate{plan: &plan{p, map[Holder]model.KeyOwner{}}, strict: p.Strict}
	if err := register(c); err != nil {
		return err
	}
	r.use(c)
	return nil
}

// Refresh takes up any change to the store's keys.
func (r *Ring) Refresh(ctx context.Context) error {
	revision, err := r.store.KeyRevision(ctx)
	if err != nil || revision == r.Revision() {
		return err
	}
	r.applying.Lock()
	defer r.applying.Unlock()
	book, err := r.store.Keys(ctx)
	if err != nil {
		return err
	}
	c := &candidate{plan: r.current.Load().plan}
	if err := c.Check(book); err != nil {
		return err
	}
	r.use(c)
	return nil
}

// use puts in force a candidate that has passed its check.
func (r *Ring) use(c *candidate) {
	for _, use := range c.uses {
		use()
	}
	c.plan.Applied()
	r.current.Store(c.view)
	for _, warning := range c.warnings {
		r.log.Warn(warning)
	}
}

// Revision returns that of the stored keys in force.
func (r *Ring) Revision() int64 { return r.current.Load().revision }

// Owner returns the store's name for a holder, or "" if it is not configured.
func (r *Ring) Owner(h Holder) model.KeyOwner { return r.current.Load().plan.owners[h] }

// Masters returns the fingerprints of the master keys.
func (r *Ring) Masters() (fingerprints []string) {
	for _, m := range r.current.Load().plan.Masters {
		fingerprints = append(fingerprints, m.Fingerprint)
	}
	return fingerprints
}

// Holders returns those that are configured, in order.
func (r *Ring) Holders() []Holder {
	v := r.current.Load()
	return slices.DeleteFunc(append([]Holder{}, v.holders()...), func(h Holder) bool { return v.plan.owners[h] == "" })
}
