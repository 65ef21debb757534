package keys

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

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

// rotateOut sets an expiry on the keys that a new one replaces.
func (v *view) rotateOut(successor *entry, grace time.Duration, c *change) {
	end := c.now.Add(grace)
	if grace == 0 {
		// The sender cannot switch before the new key is valid.
		end = latest(c.now, successor.NotBefore).Add(v.defaultGrace(successor.holder))
	}
	for _, old := range v.sameGroup(successor) {
		switch {
		case old == successor || old.retired():
		case !old.endedAt(c.now):
			v.grantGrace(old, end, c)
		case !v.replaced(old):
			c.warnf("key %q expired at %s, and stays expired; extend it if the sender still uses it",
				old.ID, utc(old.NotAfter))
		}
	}
}

// grantGrace makes a key expire at end, or sooner if something else says so.
//
// The end of an earlier rotation is replaced, even by a later one, as long as the sender has not switched: that
// rotation's key may have been mistyped. Once the sender has switched, the short end stays, because the old key may
// have leaked.
func (v *view) grantGrace(old *entry, end time.Time, c *change) {
	before, replaced := old.NotAfter, v.replaced(old)
	if old.row.RotatedAt.IsZero() {
		old.row.RotatedAt, old.row.EndLimit = c.now, old.row.NotAfter
	}
	if replaced {
		old.setEnd(earliest(end, old.row.NotAfter))
	} else {
		old.setEnd(earliest(end, old.row.EndLimit))
	}
	switch {
	case old.NotAfter.Before(end) && replaced:
		c.note(old, "%s as before, because the sender has switched to a newer key", old.describeEnd())
	case old.NotAfter.Before(end):
		c.note(old, "%s", old.describeEnd())
		c.warnf("key %q does not get the whole grace: %s", old.ID, old.explainLimit())
	case before.IsZero():
		c.note(old, "%s", old.describeEnd())
	default:
		c.note(old, "%s instead of %s", old.describeEnd(), utc(before))
	}
}

// explainLimit says where an end that no rotation has set comes from, and how to move it.
func (e *entry) explainLimit() string {
	if e.NotAfter.Equal(e.fileNotAfter) {
		return "the file ends it, so move its not_after there if the sender needs it for longer"
	}
	return "an operator chose its end, so extend it if the sender needs it for longer"
}

// replaced reports whether a newer key of the group has traffic, and has not been retired.
func (v *view) replaced(e *entry) bool {
	group := v.sameGroup(e)
	inUse := func(newer *entry) bool { return !newer.retired() && !newer.use.LastUsed.IsZero() }
	return slices.ContainsFunc(group[slices.Index(group, e)+1:], inUse)
}

// Undo retires the newest key of a group, and takes back the end that a rotation gave to the key before it. It makes no
// expired key valid again. Without force, it refuses if the sender uses the newest key.
func (r *Ring) Undo(ctx context.Context, h Holder, id string, force bool) (Result, error) {
	return r.change(ctx, "keys.undo", h.String(), func(v *view, c *change) error {
		e, err := v.find(h, id)
		if err != nil {
			return err
		}
		group := v.sameGroup(e)
		place := slices.Index(group, e)
		isLive := func(other *entry) bool { return other.liveAt(c.now) }
		if i := slices.IndexFunc(group[place+1:], isLive); i >= 0 {
			return refusef("nothing was changed: key %q is newer than key %q; undo that one, or retire this one",
				group[place+1+i].ID, id)
		}
		older := slices.DeleteFunc(group[:place], func(other *entry) bool { return !other.activeAt(c.now) })
		if len(older) == 0 {
			return refusef("nothing was changed: no key before %q is valid, so every request would be refused; "+
				"first extend the key that the sender uses", id)
		}
		if err := v.retire(e, force, c); err != nil {
			return err
		}
		v.restore(older, c)
		return nil
	})
}

// restore takes back the end of the last of these keys, and of those that were rotated out together with it. The keys
// before them were replaced by an earlier rotation, which still holds.
func (v *view) restore(older []*entry, c *change) {
	rotation := older[len(older)-1].row.RotatedAt
	for _, e := range older {
		if !rotation.IsZero() && e.row.RotatedAt.Equal(rotation) {
			e.setEnd(e.row.EndLimit)
			e.row.RotatedAt, e.row.EndLimit = time.Time{}, time.Time{}
			c.note(e, "%s", e.describeEnd())
		}
		switch {
		case e.NotAfter.IsZero() || v.replaced(e):
		case e.row.RotatedAt.IsZero():
			c.warnf("key %q still ends at %s: %s", e.ID, utc(e.NotAfter), e.explainLimit())
		default:
			c.warnf("key %q still ends at %s, because of an earlier rotation; "+
				"undo that too, or extend the key if the sender needs it for longer", e.ID, utc(e.NotAfter))
		}
	}
}
