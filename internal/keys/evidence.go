package keys

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// A State says whether a key can verify requests now.
type State string

// The states of a key. Pending is before its not_before. Unusable is a stored key that this node cannot decrypt or use.
// Unconfigured is a stored key whose holder is not in this node's configuration.
const (
	Active       State = "active"
	Pending      State = "pending"
	Expired      State = "expired"
	Retired      State = "retired"
	Unusable     State = "unusable"
	Unconfigured State = "unconfigured"
)

// A Key describes one key for operators. It holds no secret.
type Key struct {
	Holder
	ID string
	// Group is empty for the default group.
	Group string
	// Origin is "file" or "store".
	Origin      string
	State       State
	Fingerprint string
	MasterKey   string
	NotBefore   time.Time
	NotAfter    time.Time
	// Events counts the new events that it signed, or an API's admitted requests.
	Events   int64
	LastUsed time.Time
	// LastRefused is when a genuine request was last refused because the key was outside its dates.
	LastRefused time.Time

	// CanExtend is set if the key has an end that [Ring.Extend] can move to a later time.
	CanExtend bool

	SafeToRetire bool
	// Why gives the evidence for that, or what is wrong with the key.
	Why string

	// FileNotAfter is the expiry that the file gives it, if any. Only a change to the file can move that.
	FileNotAfter time.Time
	// Needed says why retiring the key must be forced, or is empty.
	Needed string

	// ReplacedAt is when it was rotated out or a newer key was first used.
	ReplacedAt time.Time
	// HasSuccessor is set if another key of its group is valid once this one has expired.
	HasSuccessor bool
	// NewerKeyUsed is set if a newer key of its group has traffic.
	NewerKeyUsed bool
	// TrafficMoved is set if the sender has switched to another key of its group, newer or not.
	TrafficMoved bool
}

// GroupFlags returns the key's holder and group as "keys add" and "keys rotate" take them.
func (k Key) GroupFlags() string {
	if k.Group == "" {
		return k.Flags()
	}
	return k.Flags() + " --group " + k.Group
}

// List returns every key, each holder's oldest first.
func (r *Ring) List(ctx context.Context) ([]Key, error) {
	snapshot, err := r.store.Keys(ctx)
	if err != nil {
		return nil, err
	}
	v := r.current.Load().setup.view(snapshot)
	if _, err := v.build(); err != nil {
		return nil, err
	}
	list, now := []Key{}, time.Now()
	for _, e := range v.all() {
		list = append(list, v.describe(e, now))
	}
	return list, nil
}

func (v *view) describe(e *entry, now time.Time) Key {
	k := Key{
		Holder: e.holder, ID: e.ID, Group: e.Group, Origin: "file", State: Active,
		Fingerprint: e.fingerprint, MasterKey: e.row.Master, NotBefore: e.NotBefore, NotAfter: e.NotAfter,
		Events: e.use.Events, LastUsed: e.use.LastUsed, LastRefused: e.use.LastRefused,
		FileNotAfter: e.fileNotAfter,
	}
	if e.row.Stored {
		k.Origin = "store"
	}
	siblings, successor := v.sameGroup(e), ""
	for i, other := range siblings {
		k.HasSuccessor = k.HasSuccessor || other != e && other.activeAt(e.NotAfter.Add(time.Second))
		k.TrafficMoved = k.TrafficMoved || other.tookOverFrom(e, now)
		if i <= slices.Index(siblings, e) || !other.activeAt(now) {
			continue
		}
		k.ReplacedAt = earliest(k.ReplacedAt, e.row.RotatedAt, other.use.FirstUsed)
		if !other.use.LastUsed.IsZero() {
			k.NewerKeyUsed, k.TrafficMoved, successor = true, true, other.ID
		}
	}

	need := v.stillNeeded(e, now)
	if !e.retired() {
		k.Needed = v.objection(e, now)
	}
	switch {
	case e.retired():
		k.State, k.Why = Retired, "its secret is erased"
		if e.hasMaterial() {
			k.Why = "take it out of the file"
		}
		return k
	case v.consumer(e.holder) == nil:
		k.State, k.Why = Unconfigured, "this node's configuration does not have its holder"
		return k
	case e.problem != nil:
		k.State, k.Why = Unusable, e.problem.Error()
		return k
	case now.Before(e.NotBefore):
		k.State = Pending
	case !e.ActiveAt(now):
		k.State = Expired
	}
	k.CanExtend = v.canExtend(e, now)
	switch {
	case need != "" && (k.NewerKeyUsed || k.State != Active):
		k.Why = need
	case !k.NewerKeyUsed:
		k.Why = "no newer key has traffic"
	default:
		horizon := yamlread.FormatDuration(v.horizon(e.holder))
		k.SafeToRetire = true
		k.Why = fmt.Sprintf("key %s has traffic, and this key has had none for %s", successor, horizon)
	}
	return k
}

// tookOverFrom reports whether e is valid and was used after the old key was, or was used after the old key's end.
func (e *entry) tookOverFrom(old *entry, now time.Time) bool {
	if e == old {
		return false
	}
	if e.activeAt(now) {
		return e.use.LastUsed.After(old.use.LastUsed)
	}
	return !old.NotAfter.IsZero() && e.use.LastUsed.After(old.NotAfter)
}

// horizon returns how long a holder's sender may go on using a key that it has replaced.
func (v *view) horizon(h Holder) time.Duration {
	if g := v.consumer(h); g != nil {
		return g.retryHorizon
	}
	return spec.DefaultRetryHorizon
}

// stillNeeded says why retiring a key could cost genuine requests, or returns "" if nothing suggests that.
func (v *view) stillNeeded(e *entry, now time.Time) string {
	horizon := v.horizon(e.holder)
	sinceRefusal := max(now.Sub(e.use.LastRefused), 0)
	sinceUse := max(now.Sub(e.use.LastUsed), 0)
	switch {
	case e.unrecovered > 0:
		return fmt.Sprintf("genuine requests were refused because it was outside its dates, "+
			"and %d can still be recovered; make it valid again and recover them first", e.unrecovered)
	case sinceRefusal < horizon:
		return fmt.Sprintf("a genuine request was refused %s ago because it was outside its dates, "+
			"and senders may retry with it for %s",
			yamlread.FormatDuration(sinceRefusal), yamlread.FormatDuration(horizon))
	case sinceUse < horizon:
		return fmt.Sprintf("it was used %s ago, and senders may retry with it for %s",
			yamlread.FormatDuration(sinceUse), yamlread.FormatDuration(horizon))
	}
	return ""
}
