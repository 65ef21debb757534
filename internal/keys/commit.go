package keys

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
)

// A change collects the rows, audit details and warnings of one operation on keys.
type change struct {
	now               time.Time
	snapshot          model.KeySnapshot
	rows              []model.KeyRow
	dataKeys          []model.DataKey
	details, warnings []string
}

func (c *change) note(e *entry, format string, args ...any) {
	c.rows, c.details = append(c.rows, e.row), append(c.details, fmt.Sprintf(format, args...))
}

func (c *change) warnf(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// known reports whether any node has ever had a key of that name.
func (c *change) known(ref model.KeyRef) bool {
	_, met := c.snapshot.Uses[ref]
	return met
}

// change commits the rows that decide notes, and waits until every node uses them.
func (r *Ring) change(ctx context.Context, action, subject string, decide func(*view, *change) error) (Result, error) {
	p := r.current.Load().setup
	var c *change
	apply := func(snapshot model.KeySnapshot) (model.KeyChange, error) {
		v := p.view(snapshot)
		c = &change{now: time.Now().Truncate(time.Millisecond), snapshot: snapshot}
		if _, err := v.build(); err != nil {
			return model.KeyChange{}, err
		}
		if err := decide(v, c); err != nil {
			return model.KeyChange{}, err
		}
		return model.KeyChange{Rows: c.rows, DataKeys: c.dataKeys, Detail: strings.Join(c.details, "; ")}, nil
	}
	revision, err := r.store.ChangeKeys(ctx, action, subject, apply)
	if err != nil {
		return Result{}, err
	}
	result := Result{Keys: []Key{}, Details: c.details, Warnings: c.warnings}
	var all []Key
	err = r.Refresh(ctx)
	if err == nil {
		all, err = r.List(ctx)
	}
	if err != nil {
		return result, fmt.Errorf("the change is committed, and will apply once the store answers again: %w", err)
	}
	for _, row := range c.rows {
		i := slices.IndexFunc(all, func(k Key) bool {
			owner := p.owners[k.Holder]
			return k.ID == row.ID && (k.Origin == "store") == row.Stored && (owner == row.Owner || owner == "")
		})
		if i >= 0 {
			result.Keys = append(result.Keys, all[i])
		}
	}
	if behind := r.awaitPeers(ctx, revision); behind != "" {
		result.Warnings = append(result.Warnings, behind)
	}
	return result, nil
}

// peerWait is several times what a node takes to notice a change.
const peerWait = 5 * time.Second

// awaitPeers returns a warning if some node has not applied a revision in time.
func (r *Ring) awaitPeers(ctx context.Context, revision int64) string {
	for deadline := time.Now().Add(peerWait); ; time.Sleep(100 * time.Millisecond) {
		behind, err := r.peersThat(ctx, func(n model.Node) bool { return n.KeyRevision < revision })
		switch {
		case err != nil:
			return "the other nodes could not be asked whether they use the change: " + err.Error()
		case behind == "":
			return ""
		case time.Now().After(deadline):
			return "these nodes do not use the change yet, and may have stopped: " + behind
		}
	}
}

// peersThat returns the names of the other nodes that verify requests and that match.
func (r *Ring) peersThat(ctx context.Context, match func(model.Node) bool) (string, error) {
	nodes, err := r.peers(ctx)
	var names []string
	for _, n := range nodes {
		if n.Verifies && match(n) {
			names = append(names, n.Name)
		}
	}
	return strings.Join(names, ", "), err
}

// sharedMaster returns the key that encrypts, if every node can decrypt with it.
func (r *Ring) sharedMaster(ctx context.Context) (masterKey, error) {
	masters := r.current.Load().setup.masters
	if len(masters) == 0 {
		return masterKey{}, model.Refusal("keys are stored encrypted, so this needs master_key in the configuration; " +
			`make one with "openssl rand -base64 32"`)
	}
	master := masters[0]
	lacks := func(n model.Node) bool { return !slices.Contains(n.MasterKeys, master.fingerprint) }
	lacking, err := r.peersThat(ctx, lacks)
	if lacking != "" {
		err = refusef("these nodes lack the master key %s, and could not read what it encrypts: %s; "+
			"add it to their master_key first", master.fingerprint, lacking)
	}
	return master, err
}
