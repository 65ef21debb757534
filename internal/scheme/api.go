package scheme

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/scheme/money"
	"github.com/postern/postern/internal/yamlread"
)

// This file joins a scheme to the description of its provider's API.

func (s *Scheme) readAPI(o yamlread.Object) {
	if !o.Present() {
		return
	}
	s.API = lookup.Read(o)
	if !s.hint {
		return
	}
	// The API's answers are this scheme's events.
	s.payments = s.API.Payments
	s.readPayments(yamlread.Value{})
	if s.API.List != nil {
		o.Get("list").Errorf("cannot be used with a scheme whose callbacks are only hints")
	}
	if slices.ContainsFunc(s.API.Requests, (*lookup.Request).AddsID) {
		o.Get("requests").Errorf("cannot have id_field in a scheme whose callbacks are only hints, because an event must name its payment")
	}
	if slices.ContainsFunc(s.API.Requests, (*lookup.Request).HasAdditions) {
		o.Get("requests").Errorf("cannot have also in a scheme whose callbacks are only hints, because an event is a single answer; " +
			"ask for the other object with a request of the kind related")
	}
	if !s.API.HasHints() && !o.Failed() {
		o.Get("requests").Errorf("needs a hint, which says where a callback names the payment")
	}
}

// ReadSourceAPI applies the part of a source's lookup that describes the API. Call it before [Scheme.ReadFields].
// Callbacks is the source's payment block, which may be absent.
func (s *Scheme) ReadSourceAPI(o yamlread.Object, callbacks yamlread.Value) {
	switch {
	case o.Get("requests").Present():
		s.readAPI(o)
		return
	case s.API == nil && o.Present():
		o.Errorf("this provider has no lookup; describe its API here with requests and payment, or remove this")
		return
	case s.API == nil:
		return
	}
	s.API.URL = cmp.Or(lookup.ReadURL(o.Get("url")), s.API.URL)
	s.API.Interval = lookup.ReadRate(o.Get("rate"), s.API.Interval)
	for _, entry := range o.Entries() {
		if slices.Contains(lookup.FieldNames(), entry.Name) && !slices.Contains([]string{"url", "rate", "payment"}, entry.Name) {
			entry.Errorf("cannot be changed alone; describe the whole API, with requests and payment")
		}
	}
	own := o.Get("payment")
	if callbacks.IsMap() && !s.hint {
		if dropped := s.API.Payments.Follow(callbacks, own); dropped != nil && o.Present() {
			callbacks.Warnf("changes %s only for callbacks, so the API cannot confirm that; "+
				"say under lookup.payment where the API's answer has it", strings.Join(dropped, " and "))
		}
	}
	if own.Present() && money.Read(own, s.API.Payments, money.Coverage{}) == nil {
		own.Errorf("is empty; say how to read a payment from the API's answer")
	}
}

// NamesAccount reports whether callbacks may name the account in which a payment is looked up.
func (s *Scheme) NamesAccount() bool { return s.payments != nil && s.payments.Reads("account") }

// Hints returns the objects that a verified request asks us to look up. The error is a [*Rejection].
func (p *Proof) Hints() ([]payment.Hint, error) {
	s := p.verifier.scheme
	if s.API == nil {
		return nil, nil
	}
	document, _ := s.documentOf(p.request.Body)
	hints, err := s.API.CallbackHints(document, p.Query())
	if err != nil {
		return nil, reject(MalformedBody, "%v", err)
	}
	return hints, nil
}

// HintsIn returns the objects that a stored event names and does not describe.
func (s *Scheme) HintsIn(body []byte) []payment.Hint {
	if s.API == nil || s.hint || !s.API.HasHints() {
		return nil
	}
	document, _ := s.documentOf(body)
	return s.API.Hints(document)
}
