package alerting

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/traffic"
)

// earlySwitch is how long before its file the provider may have changed a secret.
const earlySwitch = 24 * time.Hour

// checkReplacedSecret reports even one wrong signature around the time when a key got a new secret in its file. The
// provider and the file never change at the same moment, and a retry may still have the old secret.
func (r *round) checkReplacedSecret(ctx context.Context, name string, t traffic.Traffic) error {
	replaced, found := r.LastReplacement(name)
	age, period := time.Since(replaced.At), streakWindows*r.gateway.Alerts.Window
	if !found || age > max(r.gateway.Source(name).RetryHorizon, period) {
		return nil
	}
	refused := badSignatures(t) > 0
	if r.keepsRejections(name) {
		filter := model.RejectionFilter{Source: name, Since: r.recent.Now.Add(-period)}
		if age < period {
			filter.Since = r.recent.Now.Add(-age - earlySwitch)
		}
		// A recovery leaves only forged requests behind, and the operator has seen those.
		if recoveredAt := traffic.LastRecovery(r.recent, name); recoveredAt.After(replaced.At) && recoveredAt.After(filter.Since) {
			filter.Since = recoveredAt
		}
		refused = false
		for _, reason := range []scheme.Reason{scheme.BadSignature, scheme.UnknownKey} {
			filter.Reason = string(reason)
			kept, err := r.Rejections(ctx, filter, 0, 1)
			if err != nil {
				return err
			}
			refused = refused || len(kept) > 0
		}
	}
	if !refused {
		return nil
	}
	f := sourceFinding(name, spec.SignatureFailures,
		fmt.Sprintf("Key %s of %s got a new secret in its file at %s, and requests around that time were refused for "+
			"their signature. They may be genuine.", replaced.KeyID, name, utc(replaced.At)),
		r.findCause(name)+" If they have the old secret, and it has not leaked, add it to the file as a second key."+
			r.recovery(name))
	f.clears = byItself + "at most " + span(period) + " after the new secret and the last wrong signature."
	if r.keepsRejections(name) {
		f.clears += " A recovery of the rejected requests clears it within seconds."
	}
	r.report(f)
	return nil
}
