package console

import (
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/spec"
)

// An alertPage is one alert with its evidence and its cure. Each panel is empty unless the alert needs it. The panels
// show the present state, so they offer only what can still be done, also after the alert is resolved.
type alertPage struct {
	api.Alert
	Delivery *deliveryPanel
	// Example is one event that shows the fault.
	Example  *api.Event
	Rejected *rejectedPanel
	Keys     []keysPanel
	Intake   *api.Source
	Events   *eventsPanel
	Payment  *paymentPage
	Payments *paymentsPanel
	Status   *api.Status
	// Restore is set while a restore waits to be dealt with.
	Restore bool
	// Faults says why panels are missing.
	Faults []string
}

// A panel fills one part of an alert's page.
type panel func(*alertPage, *request) error

// panelsOf returns the panels that explain and cure an alert.
func panelsOf(a api.Alert) []panel {
	type page = alertPage
	if a.About.API != "" {
		return []panel{(*page).addKeys}
	}
	switch a.Name {
	case spec.SignatureFailures, spec.ExpiredKeyInUse:
		return []panel{(*page).addRejected, (*page).addKeys}
	case spec.UnexpectedValues:
		return []panel{(*page).addRejected}
	case spec.ReplayBurst:
		return []panel{(*page).addIntake, (*page).addReplayed, (*page).addRejected}
	case spec.SourceSilent:
		return []panel{(*page).addIntake, (*page).addLatestEvents, (*page).addRejected}
	case spec.SlowAcknowledgements:
		return []panel{(*page).addIntake, (*page).addNodes}
	case spec.ClockSkew:
		return []panel{(*page).addNodes, (*page).addRejected}
	case spec.OldKeyInUse, spec.KeyUnusable:
		return []panel{(*page).addKeys}
	case spec.KeyExpiring:
		return []panel{(*page).addKeys, (*page).addRejected}
	case spec.SourceQuarantined:
		return []panel{(*page).addDelivery, (*page).addReplayed}
	case spec.DestinationFailing, spec.DestinationDisabled, spec.BacklogGrowing, spec.DeadLetters, spec.DeliveriesOrphaned:
		return []panel{(*page).addDelivery, (*page).addExample}
	case spec.SuspectDuplicates:
		return []panel{(*page).addExample, (*page).addSuspects}
	case spec.EventsFiltered:
		return []panel{(*page).addExample, (*page).addFiltered}
	case spec.EventDamaged:
		return []panel{(*page).addExample, (*page).addDeadLetters}
	case spec.StoreLostCommits:
		return []panel{(*page).addEventsBefore}
	case spec.ErasedPayloadReturned:
		return []panel{(*page).addExample}
	case spec.StoreRestored:
		return []panel{(*page).addRestore, (*page).addKeys}
	case spec.PaymentsBehind:
		return []panel{(*page).addLatestEvents, (*page).addNodes}
	case spec.PaymentStuck:
		return []panel{payments("Stuck payments", "state", "stuck")}
	case spec.PaymentReview:
		return []panel{payments("Payments in review", "review", api.AnyReview)}
	case spec.PaymentConflict:
		return []panel{payments("Payments with a conflict", "conflict", "true")}
	case spec.LookupsFailing, spec.LookupsBehind:
		return []panel{payments("Paid payments that the provider has not confirmed", "review", "not_confirmed")}
	}
	return nil
}

func showAlert(req *request) (p alertPage, err error) {
	if p.Alert, err = get[api.Alert](req, "alerts/"+req.segment("id"), nil); err != nil {
		return p, err
	}
	for _, add := range panelsOf(p.Alert) {
		// The alert is worth showing without a panel. What it was about may have been pruned or removed.
		if err := add(&p, req); err != nil {
			p.Faults = append(p.Faults, sentence(err.Error()))
		}
	}
	return p, nil
}

// filter returns the parameters that choose the alert's source, if it has one. Pairs are more names and values.
func (p alertPage) filter(pairs ...string) url.Values {
	values := url.Values{}
	pairs = append(pairs, "source", p.Source)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return values
}

// Link returns path with the alert's source, and with more names and values. It leaves out empty values.
func (p alertPage) Link(path string, pairs ...string) string {
	return withParams(path, &url.URL{RawQuery: p.filter(pairs...).Encode()})
}

func removeDestination(req *request) (string, error) {
	path := "destinations/" + req.segment("source") + "/" + req.segment("name")
	r, err := client.Call[api.Removal](req.r.Context(), req.client, http.MethodDelete, path, req.params("force"), nil)
	return "The destination is removed. Dropped: " + plural(int(r.Dropped), "delivery", "deliveries") + ".", err
}
