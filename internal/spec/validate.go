package spec

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/signing"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// Validate returns every problem of a gateway. A source whose scheme could not be read may have a nil Scheme. The
// rest of that source is still checked.
func Validate(g *Gateway) (problems []Problem) {
	c := checker{role: g.Role, problems: &problems}
	c.at("retention").positive(g.Retention)
	c.at("shutdown_timeout").positive(g.ShutdownTimeout)
	if g.IdentityRetention != 0 && g.IdentityRetention < g.Retention {
		c.at("identity_retention").refusef("must be at least retention: a dedupe key is kept longer than its payload")
	}
	c.proxies(g)
	c.masterKeys(g)
	c.at("alerts").alerts(&g.Alerts)

	hasMaster := len(g.MasterKeys) > 0
	names := map[string]bool{}
	for i, s := range g.Sources {
		source := c.at("sources").item(i, s.Name)
		source.uniqueName(s.Name, names)
		source.at("keys").sourceKeys(&s, hasMaster)
		source.source(&s)
		if s.Scheme != nil && !g.Offline {
			source.lookup(&s)
		}
	}
	for i, s := range g.Sources {
		c.at("sources").item(i, s.Name).formerName(s.RenamedFrom, names)
	}
	for i, api := range g.APIs {
		for _, client := range slices.Sorted(maps.Keys(api.Guard.Clients)) {
			keys := c.at("apis").item(i, api.Name).at("clients").item(0, client).at("keys")
			keys.keys(api.Guard.Clients[client], hasMaster)
		}
	}
	return problems
}

func (c checker) alerts(a *Alerts) {
	if a.Window < time.Second || a.Window > model.LongestWindow {
		c.at("window").refusef("must be from 1s to %s", yamlread.FormatDuration(model.LongestWindow))
	}
	if a.ClockSkew < 2*time.Second {
		c.at("clock_skew").refusef("must be at least 2s, as most signed times are whole seconds")
	}
	c.at("webhook").auth(a.Webhook.Auth, a.Webhook.URL, nil)
	for i, alert := range a.Disabled {
		if !slices.Contains(AlertNames(), alert) {
			c.at("disable").item(i, "").refusef("must be one of %s", strings.Join(AlertNames(), ", "))
		}
	}
}

func (c checker) sourceKeys(s *Source, hasMaster bool) {
	switch {
	case s.Scheme != nil && !s.Scheme.NeedsKeys() && len(s.Keys) == 0:
	case s.Scheme != nil && !s.Scheme.HasProof():
		c.warnf("has no effect: this provider signs nothing; remove it")
	default:
		c.keys(s.Keys, hasMaster)
	}
}

func (c checker) keys(keys []keyring.Key, hasMaster bool) {
	switch {
	case len(keys) == 0 && !hasMaster:
		c.refusef("needs master_key, under which stored keys are encrypted")
	case len(keys) > MaxKeys:
		c.refuseInFilef("must list 1 to %d keys", MaxKeys)
	}
	validNow := false
	for i, k := range keys {
		key := c.item(i, k.ID)
		if !name.Valid(k.ID) {
			key.at("id").refuseInFilef("must be %s", name.Rule)
		} else if slices.ContainsFunc(keys[:i], func(earlier keyring.Key) bool { return earlier.ID == k.ID }) {
			key.refuseInFilef("has the id of an earlier key; give each its own")
		}
		if k.Group != "" && !name.Valid(k.Group) {
			key.at("group").refusef("must be %s", name.Rule)
		}
		if !k.NotAfter.IsZero() && !k.NotAfter.After(k.NotBefore) {
			key.at("not_after").refuseInFilef("must be later than not_before")
		}
		validNow = validNow || k.ActiveAt(time.Now())
	}
	if !validNow && !hasMaster {
		c.warnf("no key is valid now, so every request will be refused; add a key, or move not_after or not_before")
	}
}

func (c checker) source(s *Source) {
	c.at("allow_ips").networks(s.AllowIPs)
	names := map[string]bool{}
	for i, d := range s.Destinations {
		destination := c.at("deliver").item(i, d.Name)
		destination.at("name").uniqueName(d.Name, names)
		destination.destination(&d, s.Scheme)
	}
	for i, d := range s.Destinations {
		c.at("deliver").item(i, d.Name).formerName(d.RenamedFrom, names)
	}
	if s.Scheme == nil {
		return
	}
	for i, k := range s.UsedKeys() {
		material := c.at("keys").item(i, k.ID).at(KeyMaterial)
		if err := s.Scheme.CheckKey(k); err != nil {
			material.refusef("%v", err)
		} else if warning := s.Scheme.SecretWarning(k.Secret); warning != "" {
			material.warnf("%s", warning)
		}
	}
	if s.Scheme.MergesStatuses() {
		c.at("event_id").warnf("is the same as object_id, " +
			"so only a payment's first event would be delivered; add its status")
	}
	c.policy(&s.Policy, s.Scheme)
	c.sourceOptions(s)
	c.payments(s)
}

const noEventType = "cannot match, as these events have no type; set event_type %s"

// fields says where the user sets a source's event_type, object_id and status.
func (c checker) fields() string {
	if c.role == Library {
		return "in the source's Fields"
	}
	return "on the source"
}

func (c checker) policy(p *scheme.Policy, s *scheme.Scheme) {
	switch {
	case p.PublicURL == "" && s.SignsURL():
		c.warnf("this provider signs its URL, which a proxy may change; set public_url to the one registered with it")
	case p.PublicURL != "" && ParseHTTPURL(p.PublicURL) == nil:
		c.at("public_url").refuseInFilef("must start with http:// or https://; " +
			"give the URL as registered with the provider, such as https://pay.example/hooks/shop")
	}
	if p.Account == "" && s.SignsAccount() {
		c.at("account").refusef("%v", scheme.ErrNoAccount)
	}
	if err := s.CheckAccount(*p); err != nil {
		c.at("expect").refusef("%v", err)
	}
	if p.Tolerance != 0 {
		c.at("tolerance").positive(p.Tolerance)
		c.at("tolerance").window(s)
	}
	if len(p.ToleranceByType) == 0 {
		return
	}
	byType := c.at("tolerance_by_type")
	byType.window(s)
	if !s.HasEventType() {
		byType.refusef(noEventType, c.fields())
	}
	widest := cmp.Or(p.Tolerance, s.Window())
	for pattern, window := range p.ToleranceByType {
		byType.item(0, pattern).positive(window)
		if widest != 0 && window > widest {
			byType.item(0, pattern).refusef("must be narrower than tolerance, which is %s", widest)
		}
	}
}

// window warns of a time window that does not suit the scheme.
func (c checker) window(s *scheme.Scheme) {
	if !s.HasTimestamp() {
		c.warnf("has no effect: this provider signs no send time")
	} else if s.Window() == 0 {
		c.warnf("this provider may keep the first timestamp on a retry, which a window would then refuse")
	}
}

func (c checker) sourceOptions(s *Source) {
	c.at("max_body").between(s.MaxBody, 1, scheme.MaxBodyLimit)
	if s.Rejections.Age > FingerprintMargin {
		longest := yamlread.FormatDuration(FingerprintMargin)
		c.at("rejections").at("max_age").refusef("must be at most %s, or a replay might not be recognised", longest)
	}
	if s.Quarantine.Replays != 0 {
		c.at("quarantine").at("replays").between(s.Quarantine.Replays, MinQuarantineReplays, MaxQuarantineReplays)
		if !s.Scheme.SignsEachRetry() {
			c.at("quarantine").warnf("this provider signs no new time on each attempt, " +
				"so its own bulk resend can start a quarantine")
		}
	}
	if !s.Reconcile.Explicit {
		return
	}
	if !s.Scheme.HasFinalStatuses() && (!s.Scheme.HasPayments() || s.Scheme.HasOwnObjects()) {
		c.at("reconcile").refusef("needs to know when a payment has ended; "+
			"set object_id, status and statuses.final %s", c.fields())
	}
	c.at("reconcile").auth(s.Reconcile.Endpoint.Auth, s.Reconcile.Endpoint.URL, nil)
	c.at("reconcile").at("after").positive(s.Reconcile.After)
	if s.Reconcile.Timeout > 10*time.Minute {
		c.at("reconcile").at("timeout").refusef("must be at most 10m")
	}
}

func (c checker) destination(d *Destination, s *scheme.Scheme) {
	c.auth(d.Auth, d.URL, s)
	for i, key := range d.SigningKeys {
		// The file's keys get this warning as they are read.
		if warning := signing.Warning(key); warning != "" && c.role == Library {
			c.at("secret").item(i, "").warnf("%s", warning)
		}
	}
	types := c.at("types")
	switch {
	case d.Types == nil:
	case len(d.Types) == 0 || slices.Contains(d.Types, ""):
		types.refusef("is empty, which could mean no events or all; list patterns, or leave it out to take all")
	case s != nil && !s.HasEventType() && !d.Payments:
		types.refusef(noEventType, c.fields())
	}
	for i, pattern := range d.Types {
		if strings.Contains(pattern, ",") {
			types.item(i, "").refuseInFilef("holds a comma, so it would match nothing; write a list: [a, b]")
		}
	}
	c.at("where").where(d, s)
	for i, wait := range d.Retry {
		c.at("retry").item(i, "").positive(wait)
	}
	c.at("timeout").positive(d.Timeout)
	if d.Pull != nil && (d.Timeout < ShortestLease || d.Timeout > LongestLease) {
		c.at("timeout").refusef("is the length of a lease, and must be from 100ms to 1h")
	}
	c.at("concurrency").between(d.Concurrency, 1, MaxConcurrency)
}

// uniqueName checks the name of a source or destination, and adds it to taken.
func (c checker) uniqueName(text string, taken map[string]bool) {
	if !name.Valid(text) {
		c.refusef("a name must be %s", name.Rule)
	} else if taken[text] {
		c.refusef("that name is used twice; each history and each queue needs a name of its own")
	}
	taken[text] = true
}

// formerName checks renamed_from. Taken must already hold all current names.
func (c checker) formerName(text string, taken map[string]bool) {
	if text != "" {
		c.at("renamed_from").uniqueName(text, taken)
	}
}

func (c checker) networks(networks []netip.Prefix) {
	if slices.ContainsFunc(networks, func(p netip.Prefix) bool { return !p.IsValid() }) {
		c.refusef("one of them is not a valid prefix")
	}
}

func (c checker) positive(d time.Duration) {
	if d <= 0 {
		c.refusef("must be positive")
	}
}

func (c checker) between(n, low, high int) {
	if n < low || n > high {
		c.refusef("must be from %d to %d", low, high)
	}
}

// IsLoopback reports whether a host is this machine, so that plain text which is sent to it crosses no network.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}
