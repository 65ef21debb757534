package console

import (
	"slices"
	"strconv"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// panelRows and panelTime limit the lists of an alert's page.
const panelRows, panelTime = "10", "300ms"

// A deliveryPanel has the alert's destination, or all those of its source, and the holds that cover them.
type deliveryPanel struct {
	Destinations []api.Destination
	Holds        []api.Hold
}

// IsPausedInFile reports whether the configuration pauses a destination. No button can end that.
func (d deliveryPanel) IsPausedInFile(destination api.Destination) bool {
	return destination.Condition == "paused" && len(d.Holds) == 0
}

// source returns nil if the API no longer lists the alert's source.
func (p *alertPage) source(req *request) (*api.Source, error) {
	list, err := get[api.Sources](req, "sources", nil)
	if i := slices.IndexFunc(list.Sources, func(s api.Source) bool { return s.Name == p.Source }); i >= 0 {
		return &list.Sources[i], nil
	}
	return nil, err
}

func (p *alertPage) addIntake(req *request) (err error) {
	p.Intake, err = p.source(req)
	return err
}

// Window returns the time that the counts of Intake cover.
func (p alertPage) Window() string {
	return yamlread.FormatDuration(time.Duration(p.Intake.WindowSeconds) * time.Second)
}

func (p *alertPage) addDelivery(req *request) error {
	source, err := p.source(req)
	if source == nil {
		return err
	}
	isOther := func(name string) bool { return name != "" && p.About.Destination != "" && name != p.About.Destination }
	p.Delivery = &deliveryPanel{
		Destinations: slices.DeleteFunc(source.Destinations, func(d api.Destination) bool { return isOther(d.Destination) }),
		Holds:        slices.DeleteFunc(source.Holds, func(h api.Hold) bool { return isOther(h.Destination) }),
	}
	return nil
}

func (p *alertPage) addExample(req *request) error {
	if p.About.Event == "" {
		return nil
	}
	e, err := get[api.Event](req, "events/"+api.Segment(p.About.Event), nil)
	if err == nil {
		p.Example = &e
	}
	return err
}

// LastAttempt returns the example's last attempt at the alert's destination, or nil.
func (p alertPage) LastAttempt() *api.Attempt {
	for _, d := range p.Example.Deliveries {
		if d.Destination == p.About.Destination && len(d.History) > 0 {
			return &d.History[len(d.History)-1]
		}
	}
	return nil
}

// CanRedeliver reports whether a redelivery of a destination's dead letters could succeed.
func (p alertPage) CanRedeliver(d api.Destination) bool {
	onlyDamaged := p.Name == spec.DeadLetters && p.Example != nil && p.Example.Damage != ""
	return d.Dead > 0 && d.Condition != "unconfigured" && !onlyDamaged
}

// A rejectedPanel has the causes of those rejections that concern the alert.
type rejectedPanel struct{ Causes []api.Cause }

func (p *alertPage) addRejected(req *request) error {
	if p.Source == "" {
		return nil
	}
	all, err := get[api.Causes](req, "rejections/causes", p.filter("examine", panelTime))
	if err != nil {
		return err
	}
	counted := p.Name
	switch p.Name {
	case spec.ClockSkew:
		counted = spec.ReplayBurst
	case spec.KeyExpiring:
		counted = spec.ExpiredKeyInUse
	}
	p.Rejected = &rejectedPanel{slices.DeleteFunc(all.Causes, func(c api.Cause) bool {
		return p.Name != spec.SourceSilent && spec.AlertFor(scheme.Reason(c.Reason)) != counted
	})}
	return nil
}

// CanRecover reports whether a recovery may accept some of a cause's requests.
func (p alertPage) CanRecover(c api.Cause) bool {
	d := c.Diagnosis
	return d != nil && (d.Recoverable+d.Known+d.Unexamined > 0 || p.Name == spec.ClockSkew)
}

// A keysPanel has one group of keys. Concerned holds those of them that the alert names.
type keysPanel struct {
	holder
	Concerned []api.Key
}

func (p *alertPage) addKeys(req *request) error {
	list, err := get[api.Keys](req, "keys", p.filter("api", p.About.API))
	for _, owner := range list.Holders {
		isRefused := func(r model.APIRefusal) bool { return r.Client == owner.Client }
		namesClient := func(r model.APIRefusal) bool { return r.Client != "" }
		if slices.ContainsFunc(p.About.Refusals, namesClient) && !slices.ContainsFunc(p.About.Refusals, isRefused) {
			continue
		}
		for _, group := range byGroup(owner, list.Keys) {
			concerned := slices.DeleteFunc(slices.Clone(group.Keys), func(k api.Key) bool {
				return !slices.Contains(p.About.Keys, model.AlertKey{Client: k.Client, ID: k.ID})
			})
			if len(concerned) > 0 || len(p.About.Keys) == 0 {
				p.Keys = append(p.Keys, keysPanel{group, concerned})
			}
		}
	}
	return err
}

// NeedsTime reports whether extending a key is possible, and is what the alert calls for.
func (p alertPage) NeedsTime(k api.Key) bool {
	return k.CanExtend && p.ResolvedAt.IsZero() && (p.Name == spec.KeyExpiring || k.State == "expired")
}

func (p *alertPage) addNodes(req *request) error {
	status, err := get[api.Status](req, "status", nil)
	if err == nil {
		p.Status = &status
	}
	return err
}

// An eventsPanel is the start of a list of events. Either Link or Command gives the whole list.
type eventsPanel struct {
	api.Page
	Title, Link, Command string
}

func (p *alertPage) addEvents(req *request, title string, pairs ...string) error {
	list, err := get[api.Page](req, "events", p.filter(append(pairs, "limit", panelRows, "within", panelTime)...))
	if err == nil {
		p.Events = &eventsPanel{Page: list, Title: title, Link: p.Link("/events", pairs...)}
	}
	return err
}

func (p *alertPage) addLatestEvents(req *request) error { return p.addEvents(req, "The latest events") }

func (p *alertPage) addSuspects(req *request) error {
	return p.addEvents(req, "Events with suspect duplicates", "suspects", "true")
}

func (p *alertPage) addFiltered(req *request) error {
	return p.addEvents(req, "Events that no destination took", "state", "filtered")
}

func (p *alertPage) addDeadLetters(req *request) error {
	return p.addEvents(req, "Dead letters, damaged or not", "state", "dead")
}

func (p *alertPage) addEventsBefore(req *request) error {
	return p.addEvents(req, "The last events that the store still had", "until", p.FiredAt.Format(time.RFC3339))
}

func (p *alertPage) addReplayed(req *request) error {
	since := p.FiredAt.Add(-model.LongestWindow).Format(time.RFC3339)
	err := p.addEvents(req, "Events that were replayed since an hour before the alert", "replayed_since", since)
	if err == nil {
		// The Events page has no such filter.
		p.Events.Link, p.Events.Command = "", "postern events list --source "+p.Source+" --replayed-since "+since
	}
	return err
}

// A paymentsPanel is the start of a list of payments.
type paymentsPanel struct {
	api.Payments
	Title, Link string
	// Waiting is the first of them that waits for the provider's API, or nil.
	Waiting *api.PaymentSummary
}

// payments returns a panel with the alert's one payment. If the alert names none, it lists those that match a filter.
func payments(title, name, value string) panel {
	return func(p *alertPage, req *request) error {
		if p.About.Payment != 0 {
			return p.addPayment(req)
		}
		list, err := get[api.Payments](req, "payments", p.filter(name, value, "limit", panelRows, "within", panelTime))
		if err != nil {
			return err
		}
		p.Payments = &paymentsPanel{Payments: list, Title: title, Link: p.Link("/payments", name, value)}
		waits := func(s api.PaymentSummary) bool { return s.Money != nil && s.AwaitsLookup }
		if i := slices.IndexFunc(list.Payments, waits); i >= 0 {
			p.Payments.Waiting = &list.Payments[i]
		}
		return nil
	}
}

func (p *alertPage) addPayment(req *request) error {
	payment, err := getPayment(req, strconv.FormatInt(p.About.Payment, 10))
	if err != nil {
		return err
	}
	p.Payment = &paymentPage{Payment: payment}
	p.Payment.History.add("", payment.Timeline)
	p.Payment.Review, err = getReview(req, payment)
	return err
}
