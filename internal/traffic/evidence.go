package traffic

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/model"
)

// This file counts what alerts need to name a cause, and to see that it is cured.

const (
	// refusedPrefix is followed by a reason, a client and a key's id, with colons between them. It is stored.
	refusedPrefix = "refused:"
	// recoveryPrefix is followed by a source's name. The streak of that name holds the time of the last recovery.
	recoveryPrefix = "recovery:"
)

// countRefusal counts a refused API request by its cause. The client and the key come from the configuration, so a
// caller cannot invent counters.
func (p *pending) countRefusal(subject string, v *antireplay.Verdict) {
	switch v.Reason {
	case "unknown_key", "bad_signature", "expired_key", "replay", "stale_timestamp", "future_timestamp":
		p.count(subject, refusedPrefix+v.Reason+":"+v.Client+":"+v.KeyID)
	}
}

// APIRefusals returns what an API has refused for those reasons in the last alert window, the largest count first.
func APIRefusals(r model.RecentCounts, api string, reasons ...string) (all []model.APIRefusal) {
	for counter, n := range r.Counts {
		cause, isRefusal := strings.CutPrefix(counter.Series, refusedPrefix)
		reason, signer, _ := strings.Cut(cause, ":")
		if isRefusal && counter.Subject == APISubject(api) && slices.Contains(reasons, reason) {
			client, key, _ := strings.Cut(signer, ":")
			all = append(all, model.APIRefusal{Reason: reason, Client: client, Key: key, Count: n})
		}
	}
	slices.SortFunc(all, func(a, b model.APIRefusal) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Client, b.Client), cmp.Compare(a.Key, b.Key))
	})
	return all
}

// RecoveryEnded notes that a recovery has taken genuine requests out of a source's rejections.
func (m *Meter) RecoveryEnded(source string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.endStreak(recoveryPrefix + source)
}

// LastRecovery returns when [Meter.RecoveryEnded] was last called for a source, on any node, or else zero.
func LastRecovery(r model.RecentCounts, source string) time.Time {
	return r.Streaks[recoveryPrefix+source].WorkedAt
}
