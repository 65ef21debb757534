package config

import (
	"net/netip"
	"net/url"
	"time"

	"github.com/postern/postern/internal/engine"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/yamlread"
)

// A Source is one with its destinations.
type Source struct {
	ingress.Source
	engine.Care
	Reconciler   Endpoint
	Destinations []Destination
}

func readName(v yamlread.Value, def string) string {
	text := v.Word(def)
	if v.Present() && !name.Valid(text) {
		v.Errorf("must be %s", name.Rule)
	}
	return text
}

// readRename refuses an old name that is still in use, or claimed twice.
func readRename(v yamlread.Value, taken map[string]bool) string {
	old := readName(v, "")
	if old != "" && taken[old] {
		v.Errorf("that name is still in use here; one history cannot have two owners")
	}
	taken[old] = true
	return old
}

func (l *Loader) readSources(v yamlread.Value) []Source {
	entries := v.Entries()
	taken := map[string]bool{}
	for _, entry := range entries {
		if taken[entry.Name] = true; !name.Valid(entry.Name) {
			entry.Errorf("a source's name must be %s", name.Rule)
		}
	}
	var sources []Source
	for _, entry := range entries {
		o := entry.Object(append([]string{
			"provider", "scheme", "keys", "deliver", "tolerance", "tolerance_by_type", "max_body", "allow_ips",
			"public_url", "expect", "insecure_any_account", "renamed_from",
			"retry_horizon", "rejections", "quarantine", "reconcile", "silent_after",
		}, scheme.FieldNames()...)...)
		source := l.readSource(o)
		source.Name, source.RenamedFrom = entry.Name, readRename(o.Get("renamed_from"), taken)
		sources = append(sources, source)
	}
	return sources
}

func (l *Loader) readSource(o yamlread.Object) Source {
	// Without a scheme the rest is still read, to report all that can be.
	s := readScheme(o)
	keys := l.readKeys(o.Require("keys", `add one, such as keys: [{id: v1, secret: "${SECRET}"}]`), s)
	source := Source{Source: ingress.Source{MaxBody: o.Get("max_body").Size(0, scheme.LargestBody), AllowIPs: readAllowIPs(o.Get("allow_ips"), s)}}
	if s != nil {
		if s.ReadFields(o); s.MergesStatuses() {
			o.Get("event_id").Warnf("is the same as object_id, so only a payment's first event would be delivered; add its status")
		}
		source.Care, source.Reconciler = l.readCare(o, s)
	}
	source.Destinations = l.readDestinations(o.Get("deliver"), s)
	policy := readPolicy(o, s)
	if o.Failed() {
		return source
	}
	if source.MaxBody == 0 {
		source.MaxBody = s.MaxBody
	}
	var err error
	if source.Verifier, err = scheme.NewVerifier(s, keys, policy); err != nil {
		o.Errorf("%v", err)
	}
	return source
}

// readScheme returns nil after recording an error.
func readScheme(o yamlread.Object) *scheme.Scheme {
	provider, custom := o.Get("provider"), o.Get("scheme")
	switch {
	case provider.Present() && custom.Present():
		custom.Errorf("cannot stand beside provider; keep one")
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
		InsecureAnyAccount: o.Get("insecure_any_account").Bool(),
	}
	if v := o.Get("public_url"); v.Present() {
		policy.PublicURL = v.Word("")
		readHTTPURL(v, "the URL as registered with the provider, such as https://pay.example/hooks/shop")
	}
	if s == nil {
		return policy
	}
	if s.SignsURL() && policy.PublicURL == "" {
		o.Warnf("this provider signs its URL, which a proxy may change; set public_url to the one registered with it")
	}
	readWindows(o, s, &policy)

	expect := o.Get("expect")
	pins := expect.Entries()
	if expect.Present() && len(pins) == 0 {
		expect.Errorf("pins nothing; name a field and its value, or remove it")
	}
	for _, pin := range pins {
		e, err := s.Expect(pin.Name, pin.Words())
		if err != nil {
			pin.Errorf("%v", err)
		}
		policy.Expect = append(policy.Expect, e)
	}
	if err := s.CheckAccount(policy); err != nil && !expect.Failed() {
		expect.Errorf("%v", err)
	}
	return policy
}

func readWindows(o yamlread.Object, s *scheme.Scheme, policy *scheme.Policy) {
	tolerance, byType := o.Get("tolerance"), o.Get("tolerance_by_type")
	for _, v := range []yamlread.Value{tolerance, byType} {
		if v.Present() && !s.HasTimestamp() {
			v.Warnf("has no effect: this provider signs no send time")
		} else if v.Present() && s.Window() == 0 {
			v.Warnf("this provider may keep the first timestamp on a retry, which a window would then refuse")
		}
	}
	widest := policy.Tolerance
	if widest == 0 {
		widest = s.Window()
	}
	for _, entry := range byType.Entries() {
		window := entry.Duration(0)
		policy.ToleranceByType[entry.Name] = window
		if widest != 0 && window > widest {
			entry.Errorf("must be narrower than tolerance, which is %s", widest)
		}
		if !s.HasEventType() {
			byType.Errorf("cannot match, as these events have no type; set event_type on the source")
		}
	}
}

// readHTTPURL returns nil after recording an error.
func readHTTPURL(v yamlread.Value, example string) *url.URL {
	u := parseHTTPURL(v.Word(""))
	if u == nil {
		v.Errorf("must start with http:// or https://; give %s", example)
	}
	return u
}

func parseHTTPURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	return u
}
