package alerting

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/keys"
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
	summary := "Key " + name + " " + what
	return finding{name: alert, subject: "key " + name, source: k.Source, summary: summary, nextStep: nextStep}
}

func (r *round) checkActiveKey(k keys.Key) {
	limits, now := r.gateway.Alerts, time.Now()
	overdue := k.ReplacedAt.Add(limits.OldKeyAfter)
	usedLately := now.Sub(k.LastUsed) < max(limits.OldKeyAfter, limits.Window)
	if !k.ReplacedAt.IsZero() && k.LastUsed.After(overdue) && usedLately {
		r.report(keyFinding(k, spec.OldKeyInUse,
			fmt.Sprintf("was replaced at %s, and was still in use at %s.", utc(k.ReplacedAt), utc(k.LastUsed)),
			"Give the sender the new key. "+
				"If it already has the new key, and this is not a retry, the old key may have leaked. "+
				"If both keys are to stay in use, give each its own group. "+
				"Compare their traffic with: postern keys list "+k.Flags()))
	}
	left := k.NotAfter.Sub(now)
	switch {
	case k.NotAfter.IsZero() || left >= limits.KeyExpiry || k.NewerKeyUsed:
	case !k.HasSuccessor:
		r.report(keyFinding(k, spec.KeyExpiring, "expires at "+utc(k.NotAfter)+", and no key is valid after it.",
			"Make a new key at the sender, and add it with: postern keys add "+k.GroupFlags()+" --id ID"))
	// A rotation that has just begun is given time to finish.
	case !k.LastUsed.IsZero() && (now.After(overdue) || left < limits.OldKeyAfter):
		r.report(keyFinding(k, spec.KeyExpiring, "expires at "+utc(k.NotAfter)+", and no newer key has traffic yet.",
			"Give the sender the new key, or keep this one valid for longer with: "+extendCommand(k)))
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
		"Give the sender a valid key. Unless this one has leaked, make it valid again with: "+extendCommand(k))
	f.severity = critical
	if k.Source != "" {
		f.nextStep += ", then: postern rejections recover --source " + k.Source
	}
	r.report(f)
}

func extendCommand(k keys.Key) string { return "postern keys extend " + k.Flags() + " --id " + k.ID }
