package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/telemetry"
)

func (w *Watch) checkKeys(ctx context.Context, s *situation) ([]finding, error) {
	// A node that only delivers may have neither the real keys nor the master key.
	if !s.nodes[0].Verifies {
		return nil, nil
	}
	list, err := w.Keys.List(ctx)
	if err != nil {
		return nil, err
	}
	var all []finding
	var ends []telemetry.Sample
	now := time.Now()
	for _, k := range list {
		if k.State == keys.Active && !k.NotAfter.IsZero() {
			ends = append(ends, telemetry.Sample{Value: float64(k.NotAfter.Unix()), Labels: []string{k.Source, k.API, k.Client, k.ID}})
		}
		all = append(all, checkKey(k, s.Thresholds, now)...)
		all = append(all, checkExpiredKey(k)...)
	}
	w.telemetry.Gauges.KeyExpiry.Replace(ends)
	return all, nil
}

func keySubject(k keys.Key) string { return fmt.Sprintf("key %s of %s", k.ID, k.Holder) }

func checkKey(k keys.Key, limits Thresholds, now time.Time) (all []finding) {
	add := func(holds bool, name, summary, nextStep string) {
		if holds {
			all = append(all, finding{name: name, subject: keySubject(k), source: k.Source, summary: summary, nextStep: nextStep})
		}
	}
	add(k.State == keys.Unusable, keyUnusable, fmt.Sprintf("The stored key %s of %s cannot be used, so what it signs is refused: %s.", k.ID, k.Holder, k.Why),
		fmt.Sprintf("Give every node the same master_key. If that is lost, add the key again under a new id, and run: postern keys retire %s --id %s --force", k.Flags(), k.ID))

	overdue := k.ReplacedAt.Add(limits.OldKeyAfter)
	add(k.State == keys.Active && !k.ReplacedAt.IsZero() && k.LastUsed.After(overdue) && now.Sub(k.LastUsed) < max(limits.OldKeyAfter, limits.Window), oldKeyInUse,
		fmt.Sprintf("Key %s of %s was replaced at %s, and was still in use at %s.", k.ID, k.Holder, utc(k.ReplacedAt), utc(k.LastUsed)),
		"Give the sender the new key. If it has, and this is not a retry, the old key may have leaked. "+
			"If both keys are to stay in use, give each its own group. Compare their traffic with: postern keys list "+k.Flags())

	if left := k.NotAfter.Sub(now); !k.NotAfter.IsZero() && left < limits.KeyExpiry {
		add(!k.Outlived && k.State == keys.Active && !k.Succeeded, keyExpiring,
			fmt.Sprintf("Key %s of %s ends at %s, and no key is valid after it.", k.ID, k.Holder, utc(k.NotAfter)),
			"Make a new key at the sender, and add it with: postern keys add "+k.GroupFlags()+" --id ID")
		// A rotation that has just begun is given time to be finished.
		add(k.Outlived && k.State == keys.Active && !k.Succeeded && !k.LastUsed.IsZero() && (now.After(overdue) || left < limits.OldKeyAfter), keyExpiring,
			fmt.Sprintf("Key %s of %s ends at %s, and no newer key has traffic yet.", k.ID, k.Holder, utc(k.NotAfter)),
			fmt.Sprintf("Give the sender the new key, or gain time with: postern keys extend %s --id %s", k.Flags(), k.ID))
	}
	return all
}

// checkExpiredKey turns key_expiring critical once the key has ended, until a valid key has traffic.
func checkExpiredKey(k keys.Key) []finding {
	neverNeeded := k.Outlived && k.LastUsed.IsZero() && k.LastRefused.IsZero()
	if k.State != keys.Expired || k.TrafficMoved || neverNeeded {
		return nil
	}
	f := finding{
		name: keyExpiring, subject: keySubject(k), source: k.Source, severity: critical,
		summary: fmt.Sprintf("Key %s of %s ended at %s, and no valid key has taken over its traffic. Whatever it signs is refused.",
			k.ID, k.Holder, utc(k.NotAfter)),
		nextStep: fmt.Sprintf("Give the sender a valid key. Unless this one has leaked, gain time with: postern keys extend %s --id %s",
			k.Flags(), k.ID),
	}
	if k.Source != "" {
		f.nextStep += ", then: postern rejections recover --source " + k.Source
	}
	return []finding{f}
}
