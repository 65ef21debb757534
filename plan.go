package postern

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/funcdest"
	"github.com/postern/postern/internal/engine"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/watch"
	"github.com/postern/postern/internal/yamlread"
)

const (
	// txConcurrency is how many handlers' transactions PostgreSQL is given at once.
	txConcurrency = 8
	// defaultName is not the binary's, or on one store each would get only some events.
	defaultName = "handler"
)

func (c Config) plan(store *sqlstore.Store, log *slog.Logger) (engine.Plan, error) {
	var senders []delivery.Sender
	plan := engine.Plan{
		TrustedProxies: c.TrustedProxies, Retention: cmp.Or(c.Retention, engine.DefaultRetention),
		Senders: func() []delivery.Sender { return senders }, Thresholds: watch.DefaultThresholds(),
		StrictKeys: !c.SkipUnusableKeys,
	}
	host, _ := os.Hostname() // The process id alone will do.
	plan.Node = fmt.Sprintf("%s/%d", host, os.Getpid())
	for _, secret := range c.MasterKeys {
		master, err := keys.ParseMaster(secret)
		if err != nil {
			return plan, fmt.Errorf("each of MasterKeys %w", err)
		}
		plan.MasterKeys = append(plan.MasterKeys, master)
	}
	switch {
	case len(c.Sources) == 0:
		return plan, errors.New("no source is given")
	case c.Retention < 0 || c.ShutdownTimeout < 0:
		return plan, errors.New("neither Retention nor ShutdownTimeout may be negative")
	case !allValid(c.TrustedProxies):
		return plan, errors.New("one of TrustedProxies is not a valid prefix")
	}
	taken := names{}
	for _, s := range c.Sources {
		source, err := s.plan(taken, log)
		if err != nil {
			return plan, fmt.Errorf("source %q: %w", s.Name, err)
		}
		plan.Sources = append(plan.Sources, source)
		for _, d := range s.Deliver {
			if d.HandleTx == nil {
				senders = append(senders, funcdest.Plain(d.Handle, log))
				continue
			}
			if err := store.CanTransact(); err != nil {
				return plan, fmt.Errorf("source %q: HandleTx: %w", s.Name, err)
			}
			senders = append(senders, funcdest.Transactional(d.HandleTx, store, log))
		}
	}
	return plan, nil
}

func allValid(prefixes []netip.Prefix) bool {
	return !slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return !p.IsValid() })
}

// names are those in use, now or formerly: one history cannot have two owners.
type names map[string]bool

func (taken names) take(current, former string) error {
	for i, n := range []string{current, former} {
		switch {
		case i == 1 && n == "":
		case !name.Valid(n):
			return fmt.Errorf("a name must be %s", name.Rule)
		case taken[n]:
			return fmt.Errorf("the name %q is used twice", n)
		}
		taken[n] = true
	}
	return nil
}

func (s Source) plan(taken names, log *slog.Logger) (source engine.Source, err error) {
	if err := taken.take(s.Name, s.RenamedFrom); err != nil {
		return source, err
	}
	if !allValid(s.AllowIPs) {
		return source, errors.New("one of AllowIPs is not a valid prefix")
	}
	for _, k := range s.Verify.Keys {
		if k.Group != "" && !name.Valid(k.Group) {
			return source, fmt.Errorf("key %q: the Group must be %s", k.ID, name.Rule)
		}
	}
	settings := scheme.Settings(s.Verify)
	sch, err := settings.Read()
	if err == nil && s.Fields != "" {
		err = readFields(sch, s.Fields)
	}
	if err != nil {
		return source, err
	}
	source.Source = ingress.Source{Name: s.Name, RenamedFrom: s.RenamedFrom, MaxBody: cmp.Or(settings.MaxBody, sch.MaxBody), AllowIPs: s.AllowIPs}
	if source.Verifier, err = settings.Verifier(sch, false); err != nil {
		return source, err
	}
	if source.Care, err = s.care(sch, log); err != nil {
		return source, err
	}
	if sch.MergesStatuses() {
		log.Warn("event_id is the same as object_id, so only a payment's first event would be delivered; add its status", "source", s.Name)
	}
	destinations := names{}
	for _, d := range s.Deliver {
		if len(s.Deliver) == 1 {
			d.Name = cmp.Or(d.Name, defaultName)
		}
		if err := cmp.Or(destinations.take(d.Name, d.RenamedFrom), d.check(sch)); err != nil {
			return source, fmt.Errorf("destination %q: %w", d.Name, err)
		}
		source.Destinations = append(source.Destinations, d.policy())
	}
	return source, nil
}

func (s Source) care(sch *scheme.Scheme, log *slog.Logger) (engine.Care, error) {
	care, reconciles := engine.DefaultCare(sch), s.ReconcileAfter != 0 || s.Reconcile != nil
	switch {
	case s.ReconcileAfter < 0:
		return care, errors.New("the ReconcileAfter must be positive")
	case reconciles && !sch.HasFinalStatuses():
		return care, errors.New("reconciling needs to know when a payment has ended; set object_id, status and statuses in the source's Fields")
	case s.QuarantineReplays == 1 || s.QuarantineReplays > watch.MaxTripwire:
		return care, fmt.Errorf("the QuarantineReplays must be from 2 to %d", watch.MaxTripwire)
	}
	if w := &care.Watch; reconciles {
		w.Reconcile = watch.DefaultReconcile()
		w.Reconcile.After = cmp.Or(s.ReconcileAfter, w.Reconcile.After)
	}
	if s.Reconcile != nil {
		care.Watch.Reconcile.Ask = funcdest.Reconciler(s.Reconcile, log)
	}
	if w := &care.Watch; s.QuarantineReplays != 0 {
		w.Quarantine = watch.DefaultTripwire()
		w.Quarantine.Replays = max(s.QuarantineReplays, 0)
	}
	return care, nil
}

func readFields(s *scheme.Scheme, text string) error {
	doc, top, err := yamlread.Parse("Fields", []byte(text), func(string) (string, bool) { return "", false })
	if err != nil {
		return err
	}
	s.ReadFields(top.Object(scheme.FieldNames()...))
	return doc.Err()
}

func (d Destination) check(s *scheme.Scheme) error {
	switch {
	case (d.Handle == nil) == (d.HandleTx == nil):
		return errors.New("set one of Handle and HandleTx")
	case d.Types != nil && (len(d.Types) == 0 || slices.Contains(d.Types, "")):
		return errors.New("list patterns in Types, or leave it nil to take every event")
	case d.Types != nil && !s.HasEventType():
		return errors.New("no pattern in Types can match, as these events have no type; set event_type in the source's Fields")
	case d.Timeout < 0 || slices.ContainsFunc(d.Retry, func(wait time.Duration) bool { return wait <= 0 }):
		return errors.New("the Timeout and each wait in Retry must be positive")
	case d.Concurrency < 0 || d.Concurrency > delivery.MaxConcurrency:
		return fmt.Errorf("the Concurrency must be from 1 to %d", delivery.MaxConcurrency)
	}
	return nil
}

func (d Destination) policy() delivery.Policy {
	p := delivery.DefaultPolicy()
	if d.HandleTx != nil {
		p.Concurrency = txConcurrency
	}
	if d.Retry != nil {
		p.Retry = slices.Clone(d.Retry)
	}
	p.Name, p.RenamedFrom, p.Types, p.SkipStale = d.Name, d.RenamedFrom, d.Types, d.SkipStale
	p.Timeout, p.Concurrency = cmp.Or(d.Timeout, p.Timeout), cmp.Or(d.Concurrency, p.Concurrency)
	return p
}
