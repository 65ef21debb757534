package alerting

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/traffic"
)

// namedRefusals limits the causes that an alert about an API keeps.
const namedRefusals = 20

func (r *round) checkAPIReplays(name string) {
	limits, t := r.gateway.Alerts, traffic.Of(r.recent, traffic.APISubject(name))
	if n := t.Replays + t.Untimely; n >= int64(limits.Replays) {
		f := r.apiFinding(name, spec.ReplayBurst, n, "genuine requests as replayed or outside the time window",
			"replay", "stale_timestamp", "future_timestamp")
		f.nextStep = "Find the caller by remote_addr in the log. A client must sign each retry again, and its clock " +
			"must be correct. If the caller is not a client, it has captured requests."
		r.report(f)
	}
}

func (r *round) checkAPIKeys(ctx context.Context, name string) error {
	limits, t := r.gateway.Alerts, traffic.Of(r.recent, traffic.APISubject(name))
	if n := badSignatures(t); n >= int64(limits.SignatureFailures) {
		f := r.apiFinding(name, spec.SignatureFailures, n, "requests for their key or signature",
			"bad_signature", "unknown_key")
		flags := "--api " + name
		if len(f.about.Refusals) > 0 && f.about.Refusals[0].Client != "" {
			flags += " --client " + f.about.Refusals[0].Client
		}
		f.nextStep = "Find the caller by remote_addr in the log, and compare its key with: postern keys list " + flags +
			". To see why a signature is wrong, give one of its requests to: postern verify --api " + name
		r.report(f)
	}
	if t.ExpiredKey == 0 {
		return nil
	}
	f := r.apiFinding(name, spec.ExpiredKeyInUse, t.ExpiredKey,
		"genuine requests signed with an expired or retired key", "expired_key")
	refused, err := r.refusedKeys(ctx, func(h keys.Holder) bool { return h.API == name })
	r.adviseOnKeys(&f, refused, "--api "+name)
	r.report(f)
	return err
}

// apiFinding returns a finding about the requests that an API refused for some reasons. It has no next step yet.
func (r *round) apiFinding(api, alert string, count int64, what string, reasons ...string) finding {
	refusals := traffic.APIRefusals(r.recent, api, reasons...)
	f := finding{
		name: alert, subject: "API " + api,
		summary: fmt.Sprintf("The API %s refused %d %s in the last %s.", api, count, what, span(r.gateway.Alerts.Window)),
		about:   model.AlertTarget{API: api, Refusals: refusals[:min(len(refusals), namedRefusals)]},
	}
	if len(refusals) > 0 {
		usual := refusals[0]
		f.summary += fmt.Sprintf(" Of those, %d had the reason %s", usual.Count, usual.Reason)
		if usual.Key != "" {
			f.summary += fmt.Sprintf(", and named key %s of client %s", usual.Key, usual.Client)
		}
		f.summary += "."
	}
	return f
}
