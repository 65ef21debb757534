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

// An entry is one key, from the file or the store, with its dates in force.
type entry struct {
	keyring.Key
	holder Holder
	// row exists in the store only if an operator has added or changed the key.
	row model.KeyRow
	use model.KeyUse
	// unrecovered counts the kept requests that were refused for this key's dates.
	unrecovered int64
	// fingerprint is not the row's if another node's file has another secret.
	fingerprint string
	// fileNotAfter is the end that the file gives it, if any.
	fileNotAfter time.Time
	// problem says why a stored key cannot be used here.
	problem error
}

func (e *entry) retired() bool { return !e.row.RetiredAt.IsZero() }

func (e *entry) hasMaterial() bool {
	return e.Secret.Reveal() != "" || e.PublicKey != "" || e.Set != nil
}

func (e *entry) activeAt(t time.Time) bool { return e.problem == nil && !e.retired() && e.ActiveAt(t) }

// A view is a plan's keys and the store's, as of one revision.
type view struct {
	setup    *setup
	revision int64
	// entries has each holder's keys, oldest first. It also has the holders that
	// have stored keys and are not configured.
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
				row := model.KeyRow{KeyRef: model.KeyRef{Owner: p.owners[holder], ID: k.ID}, Fingerprint: fingerprint(k)}
				v.entries[holder] = append(v.entries[holder], &entry{Key: k, holder: holder, row: row, fingerprint: row.Fingerprint, fileNotAfter: k.NotAfter})
			}
		}
	}
	for _, row := range snapshot.Rows {
		holder, configured := holders[row.Owner]
		if !configured {
			holder.Source = snapshot.Sources[row.Owner]
			holder.API, holder.Client = row.Owner.Client()
		}
		if v.add(holder, row); !row.RetiredAt.IsZero() {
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
	var namesake *entry
	for _, e := range v.entries[holder] {
		if e.ID == row.ID {
			namesake = e
		}
	}
	// What is decided of a file's key holds for its id, whichever secret a node
	// has there: the node that was asked may be the one with the wrong secret.
	if namesake != nil && (!row.Stored || namesake.fingerprint == row.Fingerprint) {
		namesake.row = row
		return
	}
	if !row.Stored {
		return
	}
	e := &entry{holder: holder, row: row, fingerprint: row.Fingerprint}
	switch {
	case e.retired():
	case namesake != nil:
		e.problem = errors.New("the file has another key with that id")
	default:
		e.Key, e.problem = unseal(v.setup.masters, row)
	}
	e.ID, e.Group, e.NotBefore = row.ID, row.Group, row.NotBefore
	v.entries[holder] = append(v.entries[holder], e)
}

// sameGroup returns the keys that may replace one another, oldest first. They include e.
func (v *view) sameGroup(e *entry) []*entry {
	return slices.DeleteFunc(slices.Clone(v.entries[e.holder]), func(other *entry) bool { return other.Group != e.Group })
}

// earliest passes over zero times, which set no limit.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// byAge goes by when the store met each key. Of keys that came in one file, it
// goes by their dates there, and leaves the rest in the file's order.
func byAge(a, b *entry) int {
	never := time.Unix(1<<40, 0)
	return cmp.Or(a.use.FirstSeen.Compare(b.use.FirstSeen), a.NotBefore.Compare(b.NotBefore),
		earliest(a.fileNotAfter, never).Compare(earliest(b.fileNotAfter, never)))
}

// warningFor names what is allowed of a key and is probably a slip, or returns "".
func (v *view) warningFor(e *entry) string {
	reused := slices.IndexFunc(v.retired, func(row model.KeyRow) bool { return row.Fingerprint == e.fingerprint })
	switch {
	case e.retired() && e.fingerprint != e.row.Fingerprint:
		return fmt.Sprintf("%s: the id %q is retired, so the key that the file has there is refused; if that is a new one, give it a new id", e.holder, e.ID)
	case e.retired():
	case v.consumer(e.holder) == nil && slices.ContainsFunc(v.holders(), func(h Holder) bool { return h.API != "" && h.API == e.holder.API && v.consumer(h) != nil }):
		return fmt.Sprintf("%s is not configured, so its stored key %q is refused; if the client was renamed, add the key again", e.holder, e.ID)
	case reused >= 0 && e.Set == nil:
		return fmt.Sprintf("%s: key %q is the one that was retired as %q; if that had leaked, retire this too", e.holder, e.ID, v.retired[reused].ID)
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

// group returns nil for a holder that is not configured.
func (v *view) consumer(h Holder) *consumer {
	for i, g := range v.setup.consumers {
		if _, ok := g.file[h]; ok {
			return &v.setup.consumers[i]
		}
	}
	return nil
}

// set returns the keys that a group is to verify with. A file's retired key
// stays, as expired, so that a request signed with it is explained.
func (v *view) set(g *consumer) keySet {
	set := keySet{}
	for holder := range g.file {
		for _, e := range v.entries[holder] {
			if e.problem != nil || !e.hasMaterial() {
				continue
			}
			k := e.Key
			if e.retired() {
				// Whatever this node's clock says.
				k.NotAfter = earliest(k.NotAfter, time.Now().Add(-time.Millisecond))
			}
			set[holder] = append(set[holder], k)
		}
	}
	return set
}

// build checks each group's keys, and marks the stored ones that it cannot take.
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

func (v *view) buildOneByOne(g *consumer) (func(), error) {
	var stored []*entry
	for _, e := range v.all() {
		if _, ours := g.file[e.holder]; ours && e.row.Stored && e.problem == nil && !e.retired() {
			e.problem, stored = errors.ErrUnsupported, append(stored, e)
		}
	}
	for _, e := range stored {
		e.problem = nil
		_, e.problem = g.build(v.set(g))
	}
	return g.build(v.set(g))
}
