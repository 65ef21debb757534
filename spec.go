package postern

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/postern/postern/internal/certcache"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

const (
	// txConcurrency is how many transactional handlers run at once by default.
	txConcurrency = 8
	// defaultName differs from the binary's default. With one name on one store, each would get only some events.
	defaultName = "handler"
)

// spec converts the configuration and validates it. It logs the warnings.
func (c Config) spec(log *slog.Logger) (*spec.Gateway, error) {
	if len(c.Sources) == 0 {
		return nil, errors.New("no source is given")
	}
	host, _ := os.Hostname() // Without it, the process id is enough.
	g := spec.DefaultGateway()
	g.Role = spec.Library
	g.NodeName = fmt.Sprintf("%s/%d", host, os.Getpid())
	g.TrustedProxies, g.ClientIPHeader = c.TrustedProxies, c.ClientIPHeader
	g.AdminProxies = spec.Proxies{Trusted: c.AdminTrustedProxies, Header: c.AdminClientIPHeader}
	g.MasterKeys = slices.Clone(c.MasterKeys)
	g.SkipUnusableKeys = c.SkipUnusableKeys
	g.EncryptPayloads, g.LostMasterKeys = c.EncryptPayloads, slices.Clone(c.LostMasterKeys)
	g.Retention = cmp.Or(c.Retention, g.Retention)
	g.ShutdownTimeout = cmp.Or(c.ShutdownTimeout, g.ShutdownTimeout)
	for _, s := range c.Sources {
		source, err := s.spec()
		if err != nil {
			return nil, fmt.Errorf("source %q: %w", s.Name, err)
		}
		g.Sources = append(g.Sources, source)
	}
	for _, problem := range spec.Validate(&g) {
		text := fieldPath(problem.Path) + ": " + problem.Text
		if problem.Fatal {
			return nil, errors.New(text)
		}
		log.Warn(text, sourceAttr(problem.Path))
	}
	return &g, g.BuildVerifiers()
}

func (s Source) spec() (source spec.Source, err error) {
	sch, err := s.readScheme()
	if err != nil {
		return source, err
	}
	if len(s.Verify.Keys) == 0 && sch.NeedsKeys() {
		return source, errors.New("no key is given")
	}
	source = spec.DefaultSource(sch)
	source.Name, source.RenamedFrom = s.Name, s.RenamedFrom
	source.Keys = slices.Clone(s.Verify.Keys)
	source.AllowIPs = s.AllowIPs
	source.MaxBody = cmp.Or(s.Verify.MaxBody, source.MaxBody)
	source.Policy.Tolerance = s.Verify.Tolerance
	source.Policy.ToleranceByType = maps.Clone(s.Verify.ToleranceByType)
	source.Policy.PublicURL = s.Verify.PublicURL
	source.Policy.ForwardTarget = s.ForwardTarget
	source.Policy.Account = s.Verify.Account
	if names := sch.CertificateNames(); names != nil && len(source.Keys) == 0 {
		source.Policy.Certificates = certcache.New(names)
	}
	source.Policy.InsecureAnyAccount = s.Verify.InsecureAnyAccount
	for field, values := range s.Verify.Expect {
		expectation, err := sch.Expect(field, values)
		if err != nil {
			return source, fmt.Errorf("expect %q: %w", field, err)
		}
		source.Policy.Expect = append(source.Policy.Expect, expectation)
	}
	source.Lookup, err = s.Lookup.spec(sch)
	if err != nil {
		return source, fmt.Errorf("the Lookup: %w", err)
	}
	source.OrderScope = s.OrderScope
	source.Review = payment.Policy{AcceptTests: s.AcceptTestPayments, RequireOrder: s.RequireOrder}
	if source.Review.AllowShort, err = payment.ParsePercent(cmp.Or(s.AllowShort, "0")); err != nil {
		return source, fmt.Errorf("AllowShort: %w", err)
	}
	if s.ReconcileAfter != 0 || s.Reconcile != nil {
		source.Reconcile = spec.DefaultReconcile()
		source.Reconcile.After = cmp.Or(s.ReconcileAfter, source.Reconcile.After)
		source.Reconcile.Ask = s.Reconcile
	}
	if s.QuarantineReplays != 0 {
		source.Quarantine = spec.DefaultQuarantine()
		source.Quarantine.Replays = max(s.QuarantineReplays, 0)
	}
	for _, d := range s.Deliver {
		if len(s.Deliver) == 1 {
			d.Name = cmp.Or(d.Name, defaultName)
		}
		to, err := d.spec()
		if err != nil {
			return source, fmt.Errorf("destination %q: %w", d.Name, err)
		}
		source.Destinations = append(source.Destinations, to)
	}
	return source, nil
}

// readScheme returns the source's scheme, with its Fields applied.
func (s Source) readScheme() (*scheme.Scheme, error) {
	sch, err := scheme.Settings(s.Verify).LoadScheme()
	if err != nil || s.Fields == "" {
		return sch, err
	}
	doc, top, err := yamlread.Parse("Fields", []byte(s.Fields), func(string) (string, bool) { return "", false })
	if err != nil {
		return nil, err
	}
	fields := top.Object(append(scheme.FieldNames(), "lookup")...)
	sch.ReadSourceAPI(fields.Get("lookup").Object(lookup.FieldNames()...), fields.Get("payment"))
	sch.ReadFields(fields)
	return sch, doc.Err()
}

func (l *Lookup) spec(sch *scheme.Scheme) (to *spec.Lookup, err error) {
	if l == nil {
		return nil, nil
	}
	if sch.API == nil {
		return nil, errors.New("this provider has no lookup; describe its API under lookup in the source's Fields")
	}
	to = spec.DefaultLookup(sch.API)
	to.Key, to.Secret, to.Confirm = l.APIKey, l.APISecret, !l.InsecureSkipConfirm
	to.Interval, to.Timeout = cmp.Or(l.Interval, to.Interval), cmp.Or(l.Timeout, to.Timeout)
	if l.URL != "" {
		if to.URL, err = lookup.ParseURL(l.URL); err != nil {
			return nil, fmt.Errorf("the URL %w", err)
		}
	}
	return to, nil
}

func (d Destination) spec() (spec.Destination, error) {
	to := spec.DefaultDestination()
	if d.HandleTx != nil {
		to.Concurrency = txConcurrency
	}
	if d.Retry != nil {
		to.Retry = slices.Clone(d.Retry)
	}
	to.Name, to.RenamedFrom = d.Name, d.RenamedFrom
	to.Handle, to.HandleTx = d.Handle, d.HandleTx
	to.Payments, to.Types, to.SkipStale = d.Payments, d.Types, d.SkipStale
	to.Where = d.Where
	to.Timeout = cmp.Or(d.Timeout, to.Timeout)
	to.Concurrency = cmp.Or(d.Concurrency, to.Concurrency)
	switch {
	case d.HTTP != nil && d.Handle == nil && d.HandleTx == nil:
		err := d.HTTP.apply(&to)
		return to, err
	case d.HTTP != nil || (d.Handle == nil) == (d.HandleTx == nil):
		return to, errors.New("set one of Handle, HandleTx and HTTP")
	}
	return to, nil
}

// fieldPath writes a path with the library's field names, as in Sources["shop"].Verify.Keys["v1"].Group.
func fieldPath(path spec.Path) string {
	fields := map[string]string{ //nolint:gosec // These are the names of settings.
		"sources": ".Sources", "master_key": ".MasterKeys", "trusted_proxies": ".TrustedProxies",
		"encrypt_payloads": ".EncryptPayloads", "lost_master_keys": ".LostMasterKeys",
		"admin_trusted_proxies": ".AdminTrustedProxies", "admin_client_ip_header": ".AdminClientIPHeader",
		"client_ip_header": ".ClientIPHeader", "forward_target": ".ForwardTarget",
		"retention": ".Retention", "shutdown_timeout": ".ShutdownTimeout", "renamed_from": ".RenamedFrom",
		"keys": ".Verify.Keys", "id": ".ID", "group": ".Group", "not_after": ".NotAfter", "expect": ".Verify.Expect",
		"tolerance": ".Verify.Tolerance", "public_url": ".Verify.PublicURL", "max_body": ".Verify.MaxBody",
		"account":  ".Verify.Account",
		"event_id": ".Fields: event_id", "allow_ips": ".AllowIPs", "quarantine": ".QuarantineReplays",
		"reconcile": ".Reconcile", "after": "After", "deliver": ".Deliver", "name": ".Name", "types": ".Types",
		"where": ".Where", "retry": ".Retry", "timeout": ".Timeout", "concurrency": ".Concurrency",
		"format": ".Payments", "on_stale": ".SkipStale", "order_scope": ".OrderScope", "require_order": ".RequireOrder",
		"lookup": ".Lookup", "api_key": ".APIKey", "api_secret": ".APISecret", "url": ".URL", "rate": ".Interval",
		"confirm": ".InsecureSkipConfirm", "tolerance_by_type": ".Verify.ToleranceByType",
		"headers": ".HTTP.Headers", "secret": ".HTTP.Secrets",
	}
	var text strings.Builder
	for _, step := range path {
		switch {
		case step.Setting != "":
			text.WriteString(fields[step.Setting])
		case step.Name != "":
			fmt.Fprintf(&text, "[%q]", step.Name)
		default:
			fmt.Fprintf(&text, "[%d]", step.Index)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// sourceAttr returns the log field that names the source of a path. It is empty for other paths.
func sourceAttr(path spec.Path) slog.Attr {
	if path[0].Setting != "sources" {
		return slog.Attr{}
	}
	return slog.String("source", path[1].Name)
}
