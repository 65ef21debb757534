package keys

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Retire disables a key for good, and erases it if it is stored. Without force, it refuses a key that is still needed,
// and the last valid key of a group. It gives no other key more time, because that key may have leaked.
func (r *Ring) Retire(ctx context.Context, h Holder, id string, force bool) (Result, error) {
	return r.change(ctx, "keys.retire", h.String(), func(v *view, c *change) error {
		e, err := v.find(h, id)
		if err != nil {
			return err
		}
		wasLive := e.liveAt(c.now)
		if err := v.retire(e, force, c); err != nil {
			return err
		}
		if wasLive {
			v.warnOfWhatIsLeft(e, c)
		}
		return nil
	})
}

func (v *view) retire(e *entry, force bool, c *change) error {
	objection := v.objection(e, c.now)
	if objection != "" && !force {
		return refusef("key %q was not retired: %s; force it if the key has leaked", e.ID, objection)
	}
	e.row.RetiredAt, e.row.Encrypted, e.row.Master = c.now, nil, ""
	c.note(e, "retired %s (fingerprint %s)", e.ID, e.row.Fingerprint)
	if objection != "" {
		c.details = append(c.details, "this was forced, although "+objection)
	}
	return nil
}

// objection says why retiring a key must be forced, or returns "".
func (v *view) objection(e *entry, now time.Time) string {
	takesOver := func(other *entry) bool { return other != e && other.activeAt(now) }
	switch {
	case !e.activeAt(now):
	case !slices.ContainsFunc(v.entries[e.holder], takesOver):
		return "it is the last valid key, so every request would be refused"
	case !slices.ContainsFunc(v.sameGroup(e), takesOver):
		return "it is the last valid key of its group, so that group's requests would be refused"
	}
	return v.stillNeeded(e, now)
}

// warnOfWhatIsLeft warns if a retired key leaves its group without a valid key, now or later.
func (v *view) warnOfWhatIsLeft(retired *entry, c *change) {
	left := slices.DeleteFunc(v.sameGroup(retired), func(e *entry) bool { return !e.liveAt(c.now) })
	whose := retired.holder.String()
	if retired.Group != "" {
		whose = "group " + retired.Group + " of " + whose
	}
	switch {
	case !slices.ContainsFunc(left, func(e *entry) bool { return e.activeAt(c.now) }):
		c.warnf("%s has no valid key now, so its requests are refused; store a new key", whose)
	case !slices.ContainsFunc(left, func(e *entry) bool { return e.NotAfter.IsZero() }):
		last := slices.MaxFunc(left, func(a, b *entry) int {
			return cmp.Or(a.NotAfter.Compare(b.NotAfter), a.use.LastUsed.Compare(b.use.LastUsed))
		})
		c.warnf("%s has no valid key after %s, when key %q ends; extend that key, or store a new one",
			whose, utc(last.NotAfter), last.ID)
	}
}
