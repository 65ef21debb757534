package keys

import (
	"context"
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
	// Forever removes the expiry. The key then no longer counts as rotated out.
	Forever bool
	// IfEnds, unless it is zero, is the expiry that the operator has seen. If the key has another one, nothing changes.
	IfEnds time.Time
}

// Extend moves a key's expiry, even if the key has expired.
func (r *Ring) Extend(ctx context.Context, h Holder, id string, by Extension) (Result, error) {
	return r.change(ctx, "keys.extend", h.String(), func(v *view, c *change) error {
		e, err := v.find(h, id)
		if err != nil {
			return err
		}
		if e.NotAfter.IsZero() {
			return refusef("nothing was changed: key %q has no end to extend", id)
		}
		if !by.IfEnds.IsZero() && by.IfEnds.Unix() != e.NotAfter.Unix() {
			return refusef("nothing was changed: the end of key %q has already been moved, to %s", id, utc(e.NotAfter))
		}
		end, err := v.extendedEnd(e, by, c.now)
		if err != nil {
			return err
		}
		switch {
		case by.Forever:
			e.row.RotatedAt, e.row.EndLimit = time.Time{}, time.Time{}
		case end.Before(e.NotAfter):
			e.row.EndLimit = end
			c.warnf("key %q now ends sooner; its end was %s", id, utc(e.NotAfter))
		case !e.row.EndLimit.IsZero():
			e.row.EndLimit = latest(e.row.EndLimit, end)
		}
		e.setEnd(end)
		c.note(e, "%s", e.describeEnd())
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
		return end, refusef("nothing was changed: the file ends key %q at %s; move its not_after there",
			e.ID, utc(e.fileNotAfter))
	}
	return end, nil
}

// canExtend reports whether [Ring.Extend] would give a key more time.
func (v *view) canExtend(e *entry, now time.Time) bool {
	if e.retired() || e.NotAfter.IsZero() {
		return false
	}
	_, err := v.extendedEnd(e, Extension{}, now)
	return err == nil
}

// setEnd stores a key's expiry. A not_after in the file still applies if it is sooner.
func (e *entry) setEnd(end time.Time) {
	e.row.NotAfter, e.NotAfter = end, earliest(e.fileNotAfter, end)
}

func (e *entry) describeEnd() string {
	if e.NotAfter.IsZero() {
		return "key " + e.ID + " has no end"
	}
	return "key " + e.ID + " ends at " + utc(e.NotAfter)
}
