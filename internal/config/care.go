package config

import (
	"time"

	"github.com/postern/postern/internal/engine"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/rejections"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/signing"
	"github.com/postern/postern/internal/watch"
	"github.com/postern/postern/internal/yamlread"
)

// An Endpoint is a service of the user's that is sent signed requests.
type Endpoint struct {
	// URL is empty if there is none. It may hold a credential.
	URL  string
	Keys signing.Keys
}

func (l *Loader) readEndpoint(o yamlread.Object, example string) (e Endpoint) {
	if u := readHTTPURL(o.Require("url", "give "+example), example); u != nil {
		e.URL = u.String()
	}
	e.Keys = l.readSigningKeys(o, true)
	return e
}

// readSwitch reads a setting that is on, off, or on with some of its fields.
func readSwitch(v yamlread.Value, def bool, fields ...string) (o yamlread.Object, on bool) {
	if v.IsMap() || !v.Present() {
		return v.Object(fields...), def || v.Present()
	}
	return yamlread.Object{Value: v}, v.Bool()
}

func (l *Loader) readCare(o yamlread.Object, s *scheme.Scheme) (care engine.Care, reconciler Endpoint) {
	care = engine.DefaultCare(s)
	care.RetryHorizon = o.Get("retry_horizon").Duration(care.RetryHorizon)
	care.Watch.SilentAfter = o.Get("silent_after").Duration(0)
	care.Rejections = readRejections(o.Get("rejections"), care.Rejections)
	care.Watch.Quarantine = readQuarantine(o.Get("quarantine"), s)
	if v := o.Get("reconcile"); v.Present() {
		care.Watch.Reconcile, reconciler = l.readReconcile(v, s)
	}
	return care, reconciler
}

func readRejections(v yamlread.Value, limits rejections.Limits) rejections.Limits {
	o, on := readSwitch(v, true, "max_bytes", "max_age")
	limits.Bytes, limits.Age = o.Get("max_bytes").Size(limits.Bytes, rejections.MaxBytes), o.Get("max_age").Duration(limits.Age)
	if limits.Age > rejections.MaxAge {
		o.Get("max_age").Errorf("must be at most %s: after that, a replay might not be recognised", yamlread.FormatDuration(rejections.MaxAge))
	}
	if !on {
		limits.Bytes = 0
	}
	return limits
}

func readQuarantine(v yamlread.Value, s *scheme.Scheme) model.QuarantineThreshold {
	o, on := readSwitch(v, s.SignsAfresh(), "replays", "window", "cooldown")
	if !on {
		return model.QuarantineThreshold{}
	}
	if !s.SignsAfresh() {
		v.Warnf("this provider signs no new time on each attempt, so its own bulk resend can start a quarantine")
	}
	def := watch.DefaultTripwire()
	return model.QuarantineThreshold{
		// One request, however often it is sent, must not be enough.
		Replays: o.Get("replays").Int(def.Replays, 2, watch.MaxTripwire),
		Window:  o.Get("window").Duration(def.Window), Cooldown: o.Get("cooldown").Duration(def.Cooldown),
	}
}

func (l *Loader) readReconcile(v yamlread.Value, s *scheme.Scheme) (r watch.Reconcile, e Endpoint) {
	o, on := readSwitch(v, true, "after", "url", "secret", "secret_file", "insecure_unsigned", "timeout")
	if !on {
		return r, e
	}
	if !s.HasFinalStatuses() {
		v.Errorf("needs to know when a payment has ended; set object_id, status and statuses.final on the source")
	}
	r = watch.DefaultReconcile()
	r.After, r.Timeout = o.Get("after").Duration(r.After), o.Get("timeout").Duration(r.Timeout)
	if r.Timeout > 10*time.Minute {
		o.Get("timeout").Errorf("must be at most 10m")
	}
	if o.Get("url").Present() || o.Get("secret").Present() || o.Get("secret_file").Present() {
		e = l.readEndpoint(o, "the URL of your service that knows a payment's status")
	}
	return r, e
}
