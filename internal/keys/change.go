package keys

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

// Invalid is the error for a change that is wrong whatever keys the store holds.
type Invalid string

func (e Invalid) Error() string { return string(e) }

func refusef(format string, args ...any) error { return model.Refusal(fmt.Sprintf(format, args...)) }

// A Result is what a change did.
type Result struct {
	// Keys holds the keys that were added or changed.
	Keys     []Key
	Warnings []string
}

// An Addition is a key for the store.
type Addition struct {
	Holder
	// ID is empty for the next of v1, v2 and so on.
	ID string
	// Group is empty for the default group.
	Group    string
	Material keyring.Secret
	// Public says that Material is a public key. It is needed only if the scheme also takes secrets.
	Public              bool
	Algorithm           string
	NotBefore, NotAfter time.Time
	// Rotate makes the keys that this one replaces expire.
	Rotate bool
	// Grace is how long from now they expire, or 0 for the default.
	Grace time.Duration
}

// Add stores a key, encrypted. It returns once every node uses the key, or with a warning that names the late nodes.
func (r *Ring) Add(ctx context.Context, a Addition) (Result, error) {
	action := "keys.add"
	if a.Rotate {
		action = "keys.rotate"
	}
	master, err := r.sharedMaster(ctx)
	if err != nil {
		return Result{}, err
	}
	return r.change(ctx, action, a.String(), func(v *view, c *change) error {
		e, err := v.addKey(a, c)
		if err == nil {
			err = master.seal(&e.row, e.Key)
		}
		if err != nil {
			return err
		}
		c.note(e, "added %s (%s)", e.ID, e.row.Fingerprint)
		if a.Rotate {
			v.rotateOut(e, a.Grace, c)
		}
		return nil
	})
}

// rotateOut sets an expiry on the keys that a new one replaces.
func (v *view) rotateOut(successor *entry, grace time.Duration, c *change) {
	end := c.now.Add(grace)
	if grace == 0 {
		// The sender cannot switch before the new key is valid.
		end = latest(c.now, successor.NotBefore).Add(v.defaultGrace(successor.holder))
	}
	for _, old := range v.sameGroup(successor) {
		ended := !old.NotAfter.IsZero() && !old.NotAfter.After(c.now)
		if old == successor || old.retired() || ended {
			continue
		}
		old.row.NotAfter = earliest(old.row.NotAfter, end)
		old.row.RotatedAt = earliest(old.row.RotatedAt, c.now)
		c.note(old, "%s ends at %s", old.ID, utc(earliest(old.fileNotAfter, old.row.NotAfter)))
	}
}

func utc(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// addKey adds a key to the view, if its verifier or guard can use it.
func (v *view) addKey(a Addition, c *change) (*entry, error) {
	g := v.consumer(a.Holder)
	if g == nil {
		return nil, fmt.Errorf("%s: %w", a.Holder, model.ErrNotFound)
	}
	siblings := v.entries[a.Holder]
	k := keyring.Key{ID: a.ID, Group: a.Group, Secret: a.Material, Algorithm: a.Algorithm}
	k.NotBefore, k.NotAfter = a.NotBefore, a.NotAfter
	if a.Public || g.publicOnly {
		k.Secret, k.PublicKey = keyring.Secret{}, a.Material.Reveal()
	}
	taken := func(id string) bool { return c.known(model.KeyRef{Owner: v.setup.owners[a.Holder], ID: id}) }
	for n := len(siblings) + 1; k.ID == ""; n++ {
		if id := "v" + strconv.Itoa(n); !taken(id) {
			k.ID = id
		}
	}
	switch {
	case !name.Valid(k.ID):
		return nil, Invalid("a key's id must be " + name.Rule)
	case a.Group != "" && !name.Valid(a.Group):
		return nil, Invalid("a key's group must be " + name.Rule)
	case strings.TrimSpace(a.Material.Reveal()) == "":
		return nil, Invalid("the key is empty")
	case k.PublicKey == "" && a.Source != "" && strings.ContainsAny(a.Material.Reveal(), "\r\n\x00"):
		return nil, Invalid("a secret is one line of text; mark a public key as public")
	case !a.NotAfter.IsZero() && (!a.NotAfter.After(a.NotBefore) || a.NotAfter.Before(c.now)):
		return nil, Invalid("not_after must be later than now, and than not_before")
	case a.Grace > 0 && a.NotBefore.After(c.now.Add(a.Grace)):
		return nil, Invalid("not_before is after the grace ends, so no key would be valid between them")
	case taken(k.ID):
		return nil, refusef("%s has, or has had, a key %q; choose another id", a.Holder, k.ID)
	case len(v.set(g)[a.Holder]) >= spec.MaxKeys:
		return nil, refusef("%s has %d keys; retire one first", a.Holder, spec.MaxKeys)
	}
	if a.Rotate {
		if err := v.checkRotation(a); err != nil {
			return nil, err
		}
	}
	e := &entry{Key: k, holder: a.Holder, fingerprint: fingerprint(k), row: model.KeyRow{
		KeyRef: model.KeyRef{Owner: v.setup.owners[a.Holder], ID: k.ID}, Fingerprint: fingerprint(k), Stored: true,
		Group: a.Group, NotBefore: a.NotBefore, NotAfter: a.NotAfter,
	}}
	for _, other := range siblings {
		if other.fingerprint == e.fingerprint && !other.retired() && other.problem == nil {
			return nil, refusef("that is the same key as %q; give the new one", other.ID)
		}
	}
	v.entries[a.Holder] = append(siblings, e)
	if _, err := g.build(v.set(g)); err != nil {
		return nil, Invalid(err.Error())
	}
	c.warnings = slices.DeleteFunc([]string{g.warn(k.Secret), v.warningFor(e)}, func(w string) bool { return w == "" })
	return e, nil
}

// checkRotation refuses a rotation that would replace nothing because it names the wrong group. The old secret would
// stay valid, and the operator would not know.
func (v *view) checkRotation(a Addition) error {
	var choices []string
	for _, e := range v.entries[a.Holder] {
		switch {
		case e.retired():
		case e.Group == a.Group:
			return nil
		case e.Group == "":
			choices = append(choices, "no group")
		default:
			choices = append(choices, "the group "+strconv.Quote(e.Group))
		}
	}
	if len(choices) == 0 {
		return nil
	}
	slices.Sort(choices)
	return refusef(`%s has no key to replace in that group; name %s, or start a new group with "postern keys add"`,
		a.Holder, strings.Join(slices.Compact(choices), " or "))
}

// find returns the key with that id. It skips a retired key if another key has the same id.
func (v *view) find(h Holder, id string) (found *entry, err error) {
	for _, e := range v.entries[h] {
		if e.ID == id && (found == nil || found.retired() || e.problem != nil) {
			found = e
		}
	}
	switch {
	case found == nil:
		return nil, fmt.Errorf("key %q of %s: %w", id, h, model.ErrNotFound)
	case found.retired():
		return nil, refusef("key %q was retired at %s", id, utc(found.row.RetiredAt))
	}
	return found, nil
}

// Retire disables a key for good, and erases it if it is stored. Without force, it refuses a key that is still needed,
// and the last valid key of a group.
func (r *Ring) Retire(ctx context.Context, h Holder, id string, force bool) (Result, error) {
	return r.change(ctx, "keys.retire", h.String(), func(v *view, c *change) error {
		e, err := v.find(h, id)
		if err != nil {
			return err
		}
		objection := v.stillNeeded(e, c.now)
		takesOver := func(other *entry) bool { return other != e && other.activeAt(c.now) }
		switch {
		case !e.activeAt(c.now):
		case !slices.ContainsFunc(v.entries[h], takesOver):
			objection = "it is the last valid key, so every request would be refused"
		case !slices.ContainsFunc(v.sameGroup(e), takesOver):
			objection = "it is the last valid key of its group, so that group's requests would be refused"
		}
		if objection != "" && !force {
			return refusef("key %q was not retired: %s; force it if the key has leaked", id, objection)
		}
		e.row.RetiredAt, e.row.Encrypted, e.row.Master = c.now, nil, ""
		c.note(e, "retired %s (%s)", id, e.row.Fingerprint)
		if objection != "" {
			c.details = append(c.details, "forced, although "+objection)
		}
		return nil
	})
}

// Reseal encrypts every stored key under the first master key.
func (r *Ring) Reseal(ctx context.Context) (Result, error) {
	master, err := r.sharedMaster(ctx)
	if err != nil {
		return Result{}, err
	}
	return r.change(ctx, "keys.reseal", "master key "+master.fingerprint, func(v *view, c *change) error {
		for _, e := range v.all() {
			if len(e.row.Encrypted) == 0 || e.row.Master == master.fingerprint {
				continue
			}
			k, err := unseal(v.setup.masters, e.row)
			if err == nil {
				err = master.seal(&e.row, k)
			}
			if err != nil {
				return refusef("nothing was changed, because of key %q of %s: %v", e.ID, e.holder, err)
			}
			c.note(e, "%s of %s", e.ID, e.holder)
		}
		return nil
	})
}
