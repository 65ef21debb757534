package keys

import (
	"cmp"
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

func refusef(format string, args ...any) error { return model.Refusal(fmt.Sprintf(format, args...)) }

// A FieldError says which part of an [Addition] was refused. Field is that part's name in the admin API.
type FieldError struct {
	Field string
	Err   error
}

func (e FieldError) Error() string { return e.Err.Error() }
func (e FieldError) Unwrap() error { return e.Err }

// A Result is what a change did.
type Result struct {
	// Keys holds the keys that were added or changed.
	Keys []Key
	// Details says what was set for each of them, as the audit record does.
	Details  []string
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
	// Strict refuses a secret that looks damaged. Without it, such a secret is stored with a warning.
	Strict bool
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
		c.note(e, "added %s (fingerprint %s)", e.ID, e.row.Fingerprint)
		if a.Rotate {
			v.rotateOut(e, a.Grace, c)
		}
		return nil
	})
}

func utc(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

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
	if k.ID == "" {
		k.ID = v.freeID(a.Holder, c)
	}
	switch {
	case !name.Valid(k.ID):
		return nil, FieldError{"id", model.Invalid("a key's id must be " + name.Rule)}
	case a.Group != "" && !name.Valid(a.Group):
		return nil, FieldError{"group", model.Invalid("a key's group must be " + name.Rule)}
	case strings.TrimSpace(a.Material.Reveal()) == "":
		return nil, FieldError{"secret", model.Invalid("the key is empty")}
	case k.PublicKey == "" && a.Source != "" && strings.ContainsAny(a.Material.Reveal(), "\r\n\x00"):
		return nil, FieldError{"secret", model.Invalid("a secret is one line of text; mark a public key as public")}
	case !a.NotAfter.IsZero() && (!a.NotAfter.After(a.NotBefore) || a.NotAfter.Before(c.now)):
		return nil, FieldError{"not_after", model.Invalid("not_after must be in the future, and later than not_before")}
	case a.Grace > 0 && a.NotBefore.After(c.now.Add(a.Grace)):
		return nil, FieldError{"grace", model.Invalid("not_before is after the grace ends, so no key would be valid between them")}
	case c.known(model.KeyRef{Owner: v.setup.owners[a.Holder], ID: k.ID}):
		return nil, FieldError{"id", refusef("%s has, or has had, a key %q; choose another id", a.Holder, k.ID)}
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
			return nil, FieldError{"secret", refusef("that is the same key as %q; give the new one", other.ID)}
		}
	}
	v.entries[a.Holder] = append(siblings, e)
	if _, err := g.build(v.set(g)); err != nil {
		field := "secret"
		if c.otherClientHas(a.Holder, k.ID) {
			field = "id"
		}
		return nil, FieldError{field, model.Invalid(err.Error())}
	}
	damage := cmp.Or(g.warn(k.Secret), pasteDamage(k.Secret))
	if damage != "" && a.Strict {
		return nil, FieldError{"secret", model.Invalid("nothing was stored: " + damage)}
	}
	c.warnings = slices.DeleteFunc([]string{damage, v.warningFor(e)}, func(w string) bool { return w == "" })
	return e, nil
}

// freeID returns the next of v1, v2 and so on that a holder can take.
func (v *view) freeID(h Holder, c *change) string {
	for n := len(v.entries[h]) + 1; ; n++ {
		id := "v" + strconv.Itoa(n)
		if !c.known(model.KeyRef{Owner: v.setup.owners[h], ID: id}) && !c.otherClientHas(h, id) {
			return id
		}
	}
}

// otherClientHas reports whether another client of the holder's API has had a key with that id. A request names its
// client only by the key's id, so the clients of one API share their ids.
func (c *change) otherClientHas(h Holder, id string) bool {
	for ref := range c.snapshot.Uses {
		if api, client := ref.Owner.Client(); api != "" && api == h.API && client != h.Client && ref.ID == id {
			return true
		}
	}
	return false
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
		return nil, refusef("nothing was changed: key %q was retired at %s", id, utc(found.row.RetiredAt))
	}
	return found, nil
}

// Reseal encrypts every stored key and data key under the first master key. It rewrites no payload.
func (r *Ring) Reseal(ctx context.Context) (Result, error) {
	master, err := r.sharedMaster(ctx)
	if err != nil {
		return Result{}, err
	}
	peers, err := r.peers(ctx)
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
		dataKeys, err := vault{v.setup.masters, v.setup.gateway.LostMasterKeys, peers}.reseal(c.snapshot.DataKeys)
		if err != nil {
			return refusef("nothing was changed, because %v", err)
		}
		c.dataKeys = dataKeys
		if dataKeys != nil {
			c.details = append(c.details, model.ResealedPayloads)
		}
		if len(c.details) == 0 {
			// Without a warning, the operator may think that the reseal is done, and throw away the only key that opens
			// the store.
			c.warnf("nothing was changed, because the store already uses the master key %s, which is this node's first. "+
				"If you have just changed master_key, the node has not loaded that change. "+
				"Keep the old key, look for a failed reload in the log, and run this again", master.fingerprint)
		}
		return nil
	})
}
