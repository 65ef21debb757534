package keys

import (
	"context"
	"fmt"
	"time"
)

// switchTime is how long an operator gets to change the secret at the sender.
// The sender's retries with the old secret begin to run out only after that.
const switchTime = 7 * 24 * time.Hour

// defaultGrace is how long a replaced key stays valid, unless the operator says otherwise.
func (v *view) defaultGrace(h Holder) time.Duration { return switchTime + v.horizon(h) }

// latest returns the later of two times.
func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// An Extension says how a key's expiry changes. The zero Extension adds the default grace to the time that the key has
// left, and so never shortens it.
type Extension struct {
	// Grace makes the key expire that long from now, even if that is sooner.
	Grace time.Duration
	// Forever removes the expiry, and undoes a rotation.
	Forever bool
}

// Extend moves a key's expiry, even if the key has expired.
func (r *Ring) Extend(ctx context.Context, h Holder, id string, by Extension) (Result, error) {
	return r.change(ctx, "keys.extend", h.String(), func(v *view, c *change) error {
		e, err := v.find(h, id)
		if err != nil {
			return err
		}
		if e.NotAfter.IsZero() {
			return refusef("key %q has no end to extend", id)
		}
		end, err := v.extendedEnd(e, by, c.now)
		if err != nil {
			return err
		}
		e.row.NotAfter = end
		if by.Forever {
			e.row.RotatedAt = time.Time{}
			c.note(e, "%s has no end", id)
			return nil
		}
		if end.Before(e.NotAfter) {
			c.warnings = append(c.warnings, fmt.Sprintf("key %q now ends sooner; its end was %s", id, utc(e.NotAfter)))
		}
		c.note(e, "%s ends at %s", id, utc(end))
		return nil
	})
}

// extendedEnd returns the new expiry, or zero for none. It cannot be later than the file's not_after.
func (v *view) extendedEnd(e *entry, by Extension, now time.Time) (end time.Time, err error) {
	switch {
	case by.Forever:
	case by.Grace > 0:
		end = now.Add(by.Grace)
	default:
		from := latest(now, e.NotAfter)
		end = from.Add(v.defaultGrace(e.holder))
		if e.fileNotAfter.After(from) {
			end = earliest(end, e.fileNotAfter)
		}
	}
	if !e.fileNotAfter.IsZero() && (by.Forever || end.After(e.fileNotAfter)) {
		return end, refusef("the file ends key %q at %s; move its not_after there", e.ID, utc(e.fileNotAfter))
	}
	return end, nil
}
