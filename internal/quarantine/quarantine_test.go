package quarantine_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/quarantine"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
)

func TestOnlyDistinctOldReplaysStartAQuarantine(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*ingress.Verified)
		usualAge time.Duration
		held     bool
	}{
		"distinct replays":          {change: func(*ingress.Verified) {}, held: true},
		"no signed time":            {change: func(v *ingress.Verified) { v.SignedAt = time.Time{} }, held: true},
		"one request, many times":   {change: func(v *ingress.Verified) { v.SignedDigest[0] = 0 }},
		"duplicates":                {change: func(v *ingress.Verified) { v.Result = model.Duplicate }},
		"not stored":                {change: func(v *ingress.Verified) { v.Stored = false }},
		"a provider's quick retry":  {change: func(v *ingress.Verified) { v.SignedAt = v.At.Add(-time.Second) }},
		"a provider's clock behind": {change: func(*ingress.Verified) {}, usualAge: time.Minute},
		"quarantine turned off":     {change: func(v *ingress.Verified) { v.Source.Quarantine.Replays = 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			store, g := fixture.Store(t), fixture.Gateway(t)
			g.Sources[0].Quarantine.Replays = 3
			usualAge := func(string) time.Duration { return c.usualAge }
			detector := quarantine.New(store.Holds, usualAge, slog.New(slog.DiscardHandler))
			for i := range byte(3) {
				if holds := testenv.Must(store.Holds.Holds(t.Context()))(t); len(holds) > 0 {
					t.Fatalf("held after %d replays", i)
				}
				v := ingress.Verified{Source: &g.Sources[0], At: time.Now(), Stored: true}
				v.SignedAt, v.SignedDigest[0], v.Result = v.At.Add(-time.Minute), i, model.Replay
				c.change(&v)
				detector.Verified(v)
				testenv.Check(t, detector.Flush(model.ActingAs(t.Context(), model.Actor{Name: "ann"}), g.Sources))
			}
			holds := testenv.Must(store.Holds.Holds(t.Context()))(t)
			if held := len(holds) == 1 && holds[0].Kind == model.Quarantined; held != c.held {
				t.Fatalf("got the holds %+v, want held to be %t", holds, c.held)
			}
			if c.held {
				if record := testenv.Must(store.Audit.Audit(t.Context(), model.AuditFilter{}, 0, 1))(t)[0]; record.Name != "postern" {
					t.Errorf("the audit log has %+v, want Postern as the actor", record)
				}
			}
		})
	}
}
