package config

import (
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

func (l *Loader) readSources(v yamlread.Value) (sources []spec.Source) {
	for _, entry := range v.Entries() {
		o := entry.Object(append([]string{
			"provider", "scheme", "keys", "deliver", "tolerance", "tolerance_by_type", "max_body", "allow_ips",
			"public_url", "account", "expect", "insecure_any_account", "renamed_from",
			"retry_horizon", "rejections", "quarantine", "reconcile", "silent_after",
			"allow_short", "test_payments", "require_order", "order_scope", "lookup", "forward_target",
		}, scheme.FieldNames()...)...)
		sources = append(sources, l.readSource(entry.Name, o))
	}
	return sources
}

func (l *Loader) readSource(name string, o yamlread.Object) (source spec.Source) {
	// Without a scheme, the rest is still read, so that all of its problems are reported at once.
	s := readScheme(o)
	asks := l.readLookup(o, s)
	if s != nil {
		s.ReadFields(o)
		source = spec.DefaultSource(s)
		source.Lookup = asks
		source.RetryHorizon = o.Get("retry_horizon").Duration(source.RetryHorizon)
		source.SilentAfter = o.Get("silent_after").Duration(0)
		source.Rejections = readRejections(o.Get("rejections"), source.Rejections)
		source.Quarantine = readQuarantine(o.Get("quarantine"), source.Quarantine)
		source.Reconcile = l.readReconcile(o.Get("reconcile"), source.Reconcile)
	}
	source.Name, source.RenamedFrom = name, o.Get("renamed_from").Word("")
	if o.Get("keys").Present() || s == nil || s.NeedsKeys() {
		keys := o.Require("keys", `add one, such as keys: [{id: v1, secret: "${SECRET}"}]`)
		for _, item := range keyItems(keys) {
			source.Keys = append(source.Keys, l.readKey(item.Object(keyFields()...)))
		}
	}
	source.Policy = readPolicy(o, s)
	if !o.Get("keys").Present() {
		source.Policy.Certificates = l.certificatesOf(s)
	}
	source.Review, source.OrderScope = readReview(o), o.Get("order_scope").Word("")
	source.MaxBody = o.Get("max_body").Size(source.MaxBody, scheme.MaxBodyLimit)
	source.AllowIPs = readAllowIPs(o.Get("allow_ips"), s)
	source.Destinations = l.readDestinations(o.Get("deliver"))
	return source
}

// readScheme returns nil after recording an error.
func readScheme(o yamlread.Object) *scheme.Scheme {
	provider, custom := o.Get("provider"), o.Get("scheme")
	switch {
	case provider.Present() && custom.Present():
		custom.Errorf("cannot be used together with provider; keep one")
	case custom.Present():
		if s := scheme.Read(custom); !custom.Failed() {
			return s
		}
	case provider.Present():
		s, err := scheme.Preset(provider.Word(""))
		if err == nil {
			return s
		}
		provider.Errorf("%v", err)
	default:
		provider.Errorf(`is missing; name one from "postern providers", or write a scheme`)
	}
	return nil
}

func readAllowIPs(v yamlread.Value, s *scheme.Scheme) []netip.Prefix {
	if v.Present() && len(v.List()) == 0 {
		v.Errorf("is empty, which could mean nobody or everybody; list addresses, or remove it to admit any")
	}
	var networks []netip.Prefix
	for _, item := range v.List() {
		switch {
		case item.Word("") != "published":
			networks = append(networks, item.Network())
		case s != nil && s.Addresses == nil:
			item.Errorf("this provider has no published addresses; list them yourself")
		case s != nil:
			networks = append(networks, s.Addresses...)
		}
	}
	return networks
}

func readPolicy(o yamlread.Object, s *scheme.Scheme) scheme.Policy {
	policy := scheme.Policy{
		Tolerance:          o.Get("tolerance").Duration(0),
		ToleranceByType:    map[string]time.Duration{},
		PublicURL:          o.Get("public_url").Word(""),
		ForwardTarget:      o.Get("forward_target").Bool(),
		Account:            o.Get("account").Word(""),
		InsecureAnyAccount: o.Get("insecure_any_account").Bool(),
	}
	if s == nil {
		return policy
	}
	for _, entry := range o.Get("tolerance_by_type").Entries() {
		policy.ToleranceByType[entry.Name] = entry.Duration(0)
	}
	expect := o.Get("expect")
	pins := expect.Entries()
	if expect.Present() && len(pins) == 0 {
		expect.Errorf("is empty; name a field and its value, or remove it")
	}
	for _, pin := range pins {
		e, err := s.Expect(pin.Name, pin.Words())
		if err != nil {
			pin.Errorf("%v", err)
		}
		policy.Expect = append(policy.Expect, e)
	}
	return policy
}

func readReview(o yamlread.Object) payment.Policy {
	policy := payment.Policy{
		AcceptTests:  o.Get("test_payments").OneOf("review", "accept") == "accept",
		RequireOrder: o.Get("require_order").Bool(),
	}
	if v := o.Get("allow_short"); v.Present() {
		var err error
		if policy.AllowShort, err = payment.ParsePercent(v.Word("")); err != nil {
			v.Errorf("%v", err)
		}
	}
	return policy
}

// readSwitch reads a setting that is true, false, or a map of the given fields. A map or no value means true.
func readSwitch(v yamlread.Value, fields ...string) (o yamlread.Object, on bool) {
	if v.IsMap() || !v.Present() {
		return v.Object(fields...), true
	}
	return yamlread.Object{Value: v}, v.Bool()
}

func readRejections(v yamlread.Value, limits spec.RejectionLimits) spec.RejectionLimits {
	o, on := readSwitch(v, "max_bytes", "max_age")
	limits.Bytes = o.Get("max_bytes").Size(limits.Bytes, spec.MaxRejectionBytes)
	limits.Age = o.Get("max_age").Duration(limits.Age)
	if !on {
		limits.Bytes = 0
	}
	return limits
}

func readQuarantine(v yamlread.Value, def model.QuarantineThreshold) model.QuarantineThreshold {
	if !v.Present() {
		return def
	}
	o, on := readSwitch(v, "replays", "window", "cooldown")
	if !on {
		return model.QuarantineThreshold{}
	}
	q := spec.DefaultQuarantine()
	q.Replays = o.Get("replays").Int(q.Replays, spec.MinQuarantineReplays, spec.MaxQuarantineReplays)
	q.Window = o.Get("window").Duration(q.Window)
	q.Cooldown = o.Get("cooldown").Duration(q.Cooldown)
	return q
}

func (l *Loader) readReconcile(v yamlread.Value, def spec.Reconcile) spec.Reconcile {
	if !v.Present() {
		return def
	}
	o, on := readSwitch(v, append(endpointFields(), "after", "timeout")...)
	if !on {
		return spec.Reconcile{}
	}
	r := spec.DefaultReconcile()
	r.After = o.Get("after").Duration(r.After)
	r.Timeout = o.Get("timeout").Duration(r.Timeout)
	needsURL := func(name string) bool { return name != "insecure_unsigned" && o.Get(name).Present() }
	if slices.ContainsFunc(endpointFields(), needsURL) {
		r.Endpoint = l.readEndpoint(o, "the URL of your service that knows a payment's status")
	}
	return r
}

// readHTTPURL returns nil after recording an error.
func readHTTPURL(v yamlread.Value, example string) *url.URL {
	return secretSetting{v, yamlread.Value.Text}.httpURL(example)
}

// httpURL is readHTTPURL for a URL that may hold a credential.
func (s secretSetting) httpURL(example string) *url.URL {
	u := spec.ParseHTTPURL(s.word())
	if u == nil {
		s.Errorf("must start with http:// or https://; give %s", example)
	}
	return u
}
