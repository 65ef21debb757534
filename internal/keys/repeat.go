package keys

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// This file makes a decision about a key again, after a restore has undone it.

// A Decision is the last that the audit log says about one key.
type Decision struct {
	Holder
	ID string
	// Fingerprint is empty if the log does not have it. The id alone then names the key.
	Fingerprint string
	// At is the time of the audit record.
	At      time.Time
	Retired bool
	// End is zero if the key was given no end. Rotated is set if a rotation gave it the end.
	End     time.Time
	Rotated bool
}

// A Repetition says what [Ring.Repeat] has found.
type Repetition int

// The results of Repeat.
const (
	// Repeated means that the key was changed, or would be.
	Repeated Repetition = iota
	InEffect
	// NoSuchKey means that neither the store nor this node's file has the key.
	NoSuchKey
	// OtherSecret means that the id belongs to a key with another fingerprint, which is left alone.
	OtherSecret
	// EndsSooner means that the key had been given more time than it has now. Repeat never gives a key more time.
	EndsSooner
)

// Repeat retires a key, or gives it its end, even if that leaves no valid key: the key may have leaked.
func (r *Ring) Repeat(ctx context.Context, d Decision, dryRun bool) (found Repetition, warnings []string, err error) {
	decide := func(v *view, c *change) error {
		found = v.repeat(d, c)
		warnings = c.warnings
		return nil
	}
	snapshot, err := r.store.Keys(ctx)
	if err != nil {
		return found, nil, err
	}
	v, planned := r.current.Load().setup.view(snapshot), &change{now: time.Now(), snapshot: snapshot}
	if err := decide(v, planned); dryRun || len(planned.rows) == 0 {
		return found, warnings, err
	}
	action := "keys.end"
	if d.Retired {
		action = "keys.retire"
	}
	result, err := r.change(ctx, action, d.String(), decide)
	return found, result.Warnings, err
}

func (v *view) repeat(d Decision, c *change) Repetition {
	entries := v.entries[d.Holder]
	isKey := func(e *entry) bool { return e.ID == d.ID && (d.Fingerprint == "" || e.fingerprint == d.Fingerprint) }
	for _, e := range entries {
		if d.Retired && e.ID != d.ID && e.fingerprint == d.Fingerprint && e.Set == nil && e.liveAt(c.now) {
			c.warnf("%s: key %q has the secret that was retired as %q; if that had leaked, retire this too", e.holder, e.ID, d.ID)
		}
	}
	i := slices.IndexFunc(entries, isKey)
	switch {
	case i < 0 && slices.ContainsFunc(entries, func(e *entry) bool { return e.ID == d.ID }):
		return OtherSecret
	case i < 0:
		v.keepRetired(d, c)
		return NoSuchKey
	}
	e, origin := entries[i], "this repeats the record of "+utc(d.At)
	switch end := e.row.NotAfter.Truncate(time.Second); {
	case e.retired():
		return InEffect
	case d.Retired:
		wasLive := e.liveAt(c.now)
		e.row.RetiredAt, e.row.Encrypted, e.row.Master = c.now, nil, ""
		c.note(e, "retired %s (fingerprint %s); %s", e.ID, e.fingerprint, origin)
		if wasLive {
			v.warnOfWhatIsLeft(e, c)
		}
	case end.Equal(d.End), !d.End.IsZero() && e.NotAfter.Truncate(time.Second).Equal(d.End):
		return InEffect
	case d.End.IsZero() || !end.IsZero() && end.Before(d.End):
		return EndsSooner
	default:
		if !d.Rotated {
			e.row.EndLimit = d.End
		} else if e.row.RotatedAt.IsZero() {
			e.row.RotatedAt, e.row.EndLimit = d.At, e.row.NotAfter
		}
		e.setEnd(d.End)
		c.note(e, "key %s ends at %s; %s", e.ID, utc(d.End), origin)
		v.warnOfWhatIsLeft(e, c)
	}
	return Repeated
}

// keepRetired stores the retirement of a key that is not here, so that an older configuration file cannot bring it back.
func (v *view) keepRetired(d Decision, c *change) {
	ref := model.KeyRef{Owner: v.setup.owners[d.Holder], ID: d.ID}
	// If the store has met the id, another node may have another secret under it.
	if !d.Retired || ref.Owner == "" || c.known(ref) {
		return
	}
	e := &entry{row: model.KeyRow{KeyRef: ref, Fingerprint: d.Fingerprint, RetiredAt: c.now}}
	c.note(e, "retired %s (fingerprint %s); this repeats the record of %s", d.ID, d.Fingerprint, utc(d.At))
}
