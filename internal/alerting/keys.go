package alerting

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

func (r *round) checkKeys(ctx context.Context) error {
	// A node that only delivers may have neither the real keys nor the master key.
	if !r.nodes[0].Verifies {
		return nil
	}
	list, err := r.Keys(ctx)
	if err != nil {
		return err
	}
	var expiries []telemetry.Sample
	for _, k := range list {
		switch k.State {
		case keys.Active:
			r.checkActiveKey(k)
			if !k.NotAfter.IsZero() {
				labels := []string{k.Source, k.API, k.Client, k.ID}
				expiries = append(expiries, telemetry.Sample{Value: float64(k.NotAfter.Unix()), Labels: labels})
			}
		case keys.Expired:
			r.checkExpiredKey(k)
		case keys.Unusable:
			r.report(keyFinding(k, spec.KeyUnusable,
				"is stored but cannot be used, so what it signs is refused: "+k.Why+".",
				"Give every node the same master_key. If that is lost, add the key again under a new id, and run: "+
					"postern keys retire "+k.Flags()+" --id "+k.ID+" --force"))
		default:
		}
	}
	r.Telemetry.Gauges.KeyExpiry.Replace(expiries)
	return nil
}

// keyFinding returns a finding about a key. The summary is the key's name followed by what.
func keyFinding(k keys.Key, alert, what, nextStep string) finding {
	name := fmt.Sprintf("%s of %s", k.ID, k.Holder)
	return finding{
		name: alert, subject: "key " + name, source: k.Source, summary: "Key " + name + " " + what, nextStep: nextStep,
		about: model.AlertTarget{API: k.API, Keys: []model.AlertKey{{Client: k.Client, ID: k.ID}}},
	}
}

// oldKeyQuiet is how long a replaced key must be unused before its alert ends.
func oldKeyQuiet(limits spec.Alerts) time.Duration { return max(limits.OldKeyAfter, limits.Window) }

func (r *round) checkActiveKey(k keys.Key) {
	limits, now := r.gateway.Alerts, time.Now()
	overdue, quietAt := k.ReplacedAt.Add(limits.OldKeyAfter), k.LastUsed.Add(oldKeyQuiet(limits))
	if !k.ReplacedAt.IsZero() && k.LastUsed.After(overdue) && now.Before(quietAt) {
		f := keyFinding(k, spec.OldKeyInUse,
			fmt.Sprintf("was replaced at %s, and was still in use at %s.", utc(k.ReplacedAt), utc(k.LastUsed)),
			"Give the sender the new key. "+
				"If it already has the new key, and this is not a retry, the old key may have leaked. "+
				"If both keys are to stay in use, give each its own group. "+
				"Compare their traffic with: postern keys list "+k.Flags())
		f.clearsAt = quietAt
		r.report(f)
	}
	left := k.NotAfter.Sub(now)
	switch {
	case k.NotAfter.IsZero() || left >= limits.KeyExpiry || k.NewerKeyUsed:
	case !k.HasSuccessor:
		r.report(keyFinding(k, spec.KeyExpiring, "expires at "+utc(k.NotAfter)+", and no key is valid after it.",
			r.newKey(k)+" To keep this one for longer, "+extension(k)))
	// A rotation that has just begun is given time to finish.
	case !k.LastUsed.IsZero() && (now.After(overdue) || left < limits.OldKeyAfter):
		r.report(keyFinding(k, spec.KeyExpiring, "expires at "+utc(k.NotAfter)+", and no newer key has traffic yet.",
			"Give the sender the new key. To keep this one for longer, "+extension(k)))
	}
}

// checkExpiredKey makes key_expiring critical once the key has expired, until a valid key has traffic.
func (r *round) checkExpiredKey(k keys.Key) {
	neverNeeded := k.HasSuccessor && k.LastUsed.IsZero() && k.LastRefused.IsZero()
	if k.TrafficMoved || neverNeeded {
		return
	}
	f := keyFinding(k, spec.KeyExpiring,
		"expired at "+utc(k.NotAfter)+", and no valid key has taken over its traffic. Whatever it signs is refused.",
		"Give the sender a valid key. Unless this one has leaked, "+extension(k))
	f.severity = critical
	if k.Source != "" {
		f.nextStep += r.recovery(k.Source)
	}
	r.report(f)
}

// extension completes a sentence with the way to give a key more time. No command can outlast the file's not_after.
func extension(k keys.Key) string {
	if !k.CanExtend {
		return "move its not_after in the configuration file."
	}
	return "extend it with: postern keys extend " + k.Flags() + " --id " + k.ID + "."
}

// newKey says how to add a key that follows k. Only a node with a master key can store one.
func (r *round) newKey(k keys.Key) string {
	if len(r.nodes[0].MasterKeys) == 0 {
		return "Make a new key at the sender, and add it to the configuration file."
	}
	return "Make a new key at the sender, and store it with: postern keys rotate " + k.GroupFlags() + "."
}

// refusedKeys returns those keys of some holders for whose dates a genuine request was refused in the last window.
func (r *round) refusedKeys(ctx context.Context, wanted func(keys.Holder) bool) ([]keys.Key, error) {
	if !r.nodes[0].Verifies {
		return nil, nil
	}
	list, err := r.Keys(ctx)
	// The counts reach back for one bucket more than the window.
	period := r.gateway.Alerts.Window + 2*model.LongestBucket
	return slices.DeleteFunc(list, func(k keys.Key) bool {
		return !wanted(k.Holder) || time.Since(k.LastRefused) > period
	}), err
}

// advisedKeys limits the keys that one next step deals with.
const advisedKeys = 3

// adviseOnKeys gives a finding the next step for keys that are refused. Flags names their source or API.
func (r *round) adviseOnKeys(f *finding, refused []keys.Key, flags string) {
	if len(refused) == 0 {
		f.nextStep = "Give the sender a valid key. See which keys are valid with: postern keys list " + flags
		// Another node may know the key, and should get to fire the alert.
		f.delay = 3 * time.Second
		return
	}
	var steps []string
	for _, k := range refused {
		f.about.Keys = append(f.about.Keys, model.AlertKey{Client: k.Client, ID: k.ID})
		steps = append(steps, refusedKeyAdvice(k))
	}
	f.nextStep = strings.Join(steps[:min(len(steps), advisedKeys)], " ")
	if f.source != "" && slices.ContainsFunc(refused, func(k keys.Key) bool { return k.State != keys.Retired }) {
		f.nextStep += r.recovery(f.source)
	}
}

func refusedKeyAdvice(k keys.Key) string {
	name := fmt.Sprintf("Key %s of %s", k.ID, k.Holder)
	switch k.State {
	case keys.Expired:
		return name + " has expired. Give the sender a valid key. Unless this one has leaked, " + extension(k)
	case keys.Pending:
		return name + " is valid only from " + utc(k.NotBefore) + ". Until then, the sender must use another key."
	case keys.Active:
		return name + " is valid now."
	case keys.Retired:
		return name + " is retired, and that cannot be undone. Give the sender a valid key, and have it send those " +
			"requests again. If the sender does not use this key, someone else has it."
	default:
		return name + " cannot be used: " + k.Why + "."
	}
}
