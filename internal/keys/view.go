package keys

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/keyring"
)

// An entry is one key, from the file or the store, with the dates that apply to it.
type entry struct {
	keyring.Key
	holder Holder
	// row exists in the store only if an operator has added or changed the key.
	row model.KeyRow
	use model.KeyUse
	// unrecovered counts the kept requests that were refused for this key's dates.
	unrecovered int64
	// fingerprint differs from the row's if another node's file has another secret under this id.
	fingerprint string
	// fileNotAfter is the expiry that the file gives it, if any.
	fileNotAfter time.Time
	// problem says why a stored key cannot be used here.
	problem error
}

func (e *entry) retired() bool { return !e.row.RetiredAt.IsZero() }

func (e *entry) hasMaterial() bool {
	return e.Secret.Reveal() != "" || e.PublicKey != "" || e.Set != nil
}

func (e *entry) activeAt(t time.Time) bool { return e.problem == nil && !e.retired() && e.ActiveAt(t) }

func (e *entry) endedAt(t time.Time) bool { return !e.NotAfter.IsZero() && !e.NotAfter.After(t) }

// liveAt reports whether the key is valid at t, or becomes valid later.
func (e *entry) liveAt(t time.Time) bool { return e.problem == nil && !e.retired() && !e.endedAt(t) }

// A view is the configuration's keys merged with one revision of the stored keys.
type view struct {
	setup    *setup
	revision int64
	// entries has each holder's keys, oldest first. It also has the holders that have stored keys and are not
	// configured.
	entries map[Holder][]*entry
	// retired has the rows of all retired keys.
	retired []model.KeyRow
}

func (p *setup) view(snapshot model.KeySnapshot) *view {
	v := &view{setup: p, revision: snapshot.Revision, entries: map[Holder][]*entry{}}
	holders := map[model.KeyOwner]Holder{}
	for _, g := range p.consumers {
		for holder, keys := range g.file {
			holders[p.owners[holder]], v.entries[holder] = holder, nil
			for _, k := range keys {
				e := &entry{Key: k, holder: holder, fingerprint: fingerprint(k), fileNotAfter: k.NotAfter}
				e.row.Owner, e.row.ID, e.row.Fingerprint = p.owners[holder], k.ID, e.fingerprint
				v.entries[holder] = append(v.entries[holder], e)
			}
		}
	}
	for _, row := range snapshot.Rows {
		holder, configured := holders[row.Owner]
		if !configured {
			holder.Source = snapshot.Sources[row.Owner]
			holder.API, holder.Client = row.Owner.Client()
		}
		v.add(holder, row)
		if !row.RetiredAt.IsZero() {
			v.retired = append(v.retired, row)
		}
	}
	for _, entries := range v.entries {
		for _, e := range entries {
			e.use, e.NotAfter = snapshot.Uses[e.row.KeyRef], earliest(e.fileNotAfter, e.row.NotAfter, e.row.RetiredAt)
			e.unrecovered = snapshot.Unrecovered[e.row.KeyRef]
		}
		slices.SortStableFunc(entries, byAge)
	}
	return v
}

func (v *view) add(holder Holder, row model.KeyRow) {
	var sameID *entry
	for _, e := range v.entries[holder] {
		if e.ID == row.ID {
			sameID = e
		}
	}
	// An operator's change to a file's key applies to its id, whichever secret a node has under that id. The node that
	// the operator asked may be the one with the wrong secret.
	if sameID != nil && (!row.Stored || sameID.fingerprint == row.Fingerprint) {
		sameID.row = row
		return
	}
	if !row.Stored {
		return
	}
	e := &entry{holder: holder, row: row, fingerprint: row.Fingerprint}
	switch {
	case e.retired():
	case sameID != nil:
		e.problem = errors.New("the file has another key with that id")
	default:
		e.Key, e.problem = unseal(v.setup.masters, row)
	}
	e.ID, e.Group, e.NotBefore = row.ID, row.Group, row.NotBefore
	v.entries[holder] = append(v.entries[holder], e)
}

// sameGroup returns the keys that may replace one another, oldest first. They include e.
func (v *view) sameGroup(e *entry) []*entry {
	otherGroup := func(other *entry) bool { return other.Group != e.Group }
	return slices.DeleteFunc(slices.Clone(v.entries[e.holder]), otherGroup)
}

// earliest ignores zero times, which set no limit.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// byAge sorts keys by when the store first saw them, and then by their dates in the file.
func byAge(a, b *entry) int {
	never := time.Unix(1<<40, 0)
	return cmp.Or(a.use.FirstSeen.Compare(b.use.FirstSeen), a.NotBefore.Compare(b.NotBefore),
		earliest(a.fileNotAfter, never).Compare(earliest(b.fileNotAfter, never)))
}

// warningFor describes a likely mistake with a key, or returns "".
func (v *view) warningFor(e *entry) string {
	reused := slices.IndexFunc(v.retired, func(row model.KeyRow) bool { return row.Fingerprint == e.fingerprint })
	clientOfSameAPI := func(h Holder) bool { return h.API != "" && h.API == e.holder.API && v.consumer(h) != nil }
	switch {
	case e.retired() && e.fingerprint != e.row.Fingerprint:
		return fmt.Sprintf("%s: the id %q is retired, so the key that the file has there is refused; "+
			"if that is a new one, give it a new id", e.holder, e.ID)
	case e.retired():
	case v.consumer(e.holder) == nil && slices.ContainsFunc(v.holders(), clientOfSameAPI):
		return fmt.Sprintf("%s is not configured, so its stored key %q is refused; "+
			"if the client was renamed, add the key again", e.holder, e.ID)
	case reused >= 0 && e.Set == nil:
		return fmt.Sprintf("%s: key %q is the one that was retired as %q; if that had leaked, retire this too",
			e.holder, e.ID, v.retired[reused].ID)
	}
	return ""
}

func (v *view) holders() []Holder {
	return slices.SortedFunc(maps.Keys(v.entries), func(a, b Holder) int {
		return cmp.Or(cmp.Compare(a.API, b.API), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Client, b.Client))
	})
}

func (v *view) all() (all []*entry) {
	for _, holder := range v.holders() {
		all = append(all, v.entries[holder]...)
	}
	return all
}

// consumer returns nil for a holder that is not configured.
func (v *view) consumer(h Holder) *consumer {
	for i, g := range v.setup.consumers {
		if _, ok := g.file[h]; ok {
			return &v.setup.consumers[i]
		}
	}
	return nil
}

// set returns the keys that a consumer verifies with. A retired key from the file is included as expired, so that a
// request that it signed gets the right reason.
func (v *view) set(g *consumer) keySet {
	set := keySet{}
	for holder := range g.file {
		for _, e := range v.entries[holder] {
			if e.problem != nil || !e.hasMaterial() {
				continue
			}
			k := e.Key
			if e.retired() {
				// It must count as expired even if this node's clock is behind.
				k.NotAfter = earliest(k.NotAfter, time.Now().Add(-time.Millisecond))
			}
			set[holder] = append(set[holder], k)
		}
	}
	return set
}

// build checks each consumer's keys, and marks the stored keys that it cannot use.
func (v *view) build() (uses []func(), err error) {
	for i := range v.setup.consumers {
		g := &v.setup.consumers[i]
		use, err := g.build(v.set(g))
		if err != nil {
			use, err = v.buildOneByOne(g)
		}
		if err != nil {
			return nil, err
		}
		uses = append(uses, use)
	}
	return uses, nil
}

// buildOneByOne finds the stored keys that a consumer refuses. It leaves them all out, and adds them back one by one.
func (v *view) buildOneByOne(g *consumer) (func(), error) {
	var stored []*entry
	for _, e := range v.all() {
		if _, ours := g.file[e.holder]; ours && e.row.Stored && e.problem == nil && !e.retired() {
			e.problem = errors.ErrUnsupported
			stored = append(stored, e)
		}
	}
	for _, e := range stored {
		e.problem = nil
		_, e.problem = g.build(v.set(g))
	}
	return g.build(v.set(g))
}
