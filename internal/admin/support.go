package admin

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

// This file lists all that the role support may ask and see. An operation, a parameter or a field that is not listed
// here is closed to it, so one that is added later shows nothing by accident.

// supportParams returns the parameters that support may send, by the operation's name. A parameter that looks into
// payloads must never be listed, because even the number of results would say whether a guess is right.
func supportParams() map[string]string {
	const paging, period = " limit cursor within", " since until tz"
	return map[string]string{
		"getStatus":        "",
		"listSources":      "",
		"listDestinations": "",
		"listEvents":       "source type object_id event_id destination state since until suspects messages replayed_since" + paging,
		"getEvent":         "",
		"listPayments": "source object_id kind status state order_id order_scope outcome flag review conflict paid_twice" +
			period + paging,
		"getPayment":       "source kind ref",
		"getOrder":         "order_scope timeline",
		"getPaymentReport": "source by_day within" + period,
		"search":           "q", // It compares only ids.
	}
}

// supportFields names the fields that support sees. A final ? marks a text of which support learns only that it is there.
var supportFields = map[reflect.Type]string{
	reflect.TypeFor[api.More]():         "NextCursor Unsearched",
	reflect.TypeFor[api.Status]():       "Node Store Nodes Sources Alerts Channels",
	reflect.TypeFor[model.Node]():       "ID Name StartedAt ClockOffsetMS",
	reflect.TypeFor[api.Alert]():        "ID Name Source State Severity Summary? NextStep? FiredAt ResolvedAt",
	reflect.TypeFor[api.Channel]():      "Name LastSentAt FailingSince Error? Waiting GivenUp",
	reflect.TypeFor[api.Sources]():      "Sources",
	reflect.TypeFor[api.Source]():       "Name Provider State Holds Recent WindowSeconds QuietSince Destinations Pending Dead",
	reflect.TypeFor[api.Traffic]():      "New Duplicates Replays Invalid Untimely",
	reflect.TypeFor[api.Hold]():         "Source Destination Kind Since Until Actor",
	reflect.TypeFor[api.Destinations](): "Destinations",
	reflect.TypeFor[api.Destination]():  "Source Destination Pending Dead Oldest Condition BreakerOpenOn",

	reflect.TypeFor[api.Page](): "Events More",
	reflect.TypeFor[api.EventSummary](): "ID Source EventID Type Object Status Sequence ReceivedAt Duplicates Suspects Replays " +
		"ReplayedAt ErasedAt Payment State Deliveries IsMessage Matched",
	reflect.TypeFor[api.Event]():    "EventSummary Damage? Repeats",
	reflect.TypeFor[api.Delivery](): "Destination State Attempts NextAttemptAt History LeasedUntil Reason?",
	reflect.TypeFor[api.Attempt]():  "Number StartedAt DurationMS HTTPStatus Error?",
	reflect.TypeFor[api.Repeat]():   "ReceivedAt",

	reflect.TypeFor[api.Payments]():       "Payments More",
	reflect.TypeFor[api.PaymentSummary](): "Source Name Kind Status State Events FirstSeen UpdatedAt Ref Money Matched",
	reflect.TypeFor[api.Money]():          "PaymentData OrderScope HasCredit ReviewText AwaitsLookup Conflict DatedAt",
	reflect.TypeFor[inbox.PaymentData](): "Source Provider Kind PaymentID OrderID Outcome Status Review Version Via Event " +
		"Price Due Received Refunded Disputed Network Transactions Flags Credit OpeningCredit",
	reflect.TypeFor[inbox.Money]():       "Amount Currency",
	reflect.TypeFor[api.Payment]():       "PaymentSummary PartOf Timeline",
	reflect.TypeFor[api.TimelineEntry](): "At Kind Status Stale Event Actor Error? Report Reason? Message Lookup",
	reflect.TypeFor[api.SentMessage]():   "ID Type Version Review Credit Destinations Deliveries",
	reflect.TypeFor[api.Lookup]():        "Result Text? Request Status Outcome Error? Repeats LastAt",
	reflect.TypeFor[api.Order]():         "ID Scope Outcome Review NewOrder RegisteredAt Payments MorePayments",
	reflect.TypeFor[api.NewOrder]():      "Amount Currency Source PaymentID",
	reflect.TypeFor[api.OrderPayment]():  "Money Ref Timeline",
	reflect.TypeFor[api.Matches]():       "Orders Payments Events Incomplete",
	reflect.TypeFor[api.Report]():        "Since Until Zone Rows TestPayments PartialUntil",
	reflect.TypeFor[api.ReportRow]():     "Day Source Kind Outcome Currency Payments Received Refunded",
}

// withheld stands in for a text that support may not read.
const withheld = "not shown to the role support"

func (r route) isForSupport() bool {
	_, listed := supportParams()[r.name]
	return listed && r.isFiltered && !r.needsOperator()
}

// checkSupport refuses before anything is read, so the answer says nothing about what is stored.
func checkSupport(r *http.Request, route route, known []param) error {
	if !route.isForSupport() {
		const detail = "the role support can only read orders, payments and deliveries; this needs another role"
		return &api.Problem{Status: http.StatusForbidden, Detail: detail}
	}
	allowed, given := strings.Fields(supportParams()[route.name]), r.URL.Query()
	for _, p := range known {
		if !given.Has(p.name) || slices.Contains(allowed, p.name) {
			continue
		}
		detail := "the role support cannot use the parameter " + p.name
		if p.name == "q" {
			detail = `the role support cannot search payloads; find an id with "postern find", or with GET ` + api.Prefix + "search"
		}
		return &api.Problem{Status: http.StatusForbidden, Detail: detail}
	}
	return nil
}

// errorForSupport hides the text of a failure, which may quote the store or name a master key.
func (s *Server) errorForSupport(err error) error {
	p := s.ProblemOf(err)
	if p.Status < http.StatusInternalServerError {
		return err
	}
	s.parts.Log.Warn("a request of the role support failed", "error", err)
	return &api.Problem{Status: p.Status, Detail: "the request failed; an operator can read the cause in the gateway's log"}
}

// forSupport returns a copy of an answer that has only what support may see.
func forSupport[T any](answer T) (shown T) {
	copyShown(reflect.ValueOf(&shown).Elem(), reflect.ValueOf(answer))
	return shown
}

func copyShown(to, from reflect.Value) {
	switch kind := from.Kind(); {
	case from.IsZero():
	case kind == reflect.String, kind == reflect.Bool, from.CanInt(), from.Type() == reflect.TypeFor[time.Time]():
		to.Set(from)
	case kind == reflect.Pointer:
		to.Set(reflect.New(from.Type().Elem()))
		copyShown(to.Elem(), from.Elem())
	case kind == reflect.Slice:
		to.Set(reflect.MakeSlice(from.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			copyShown(to.Index(i), from.Index(i))
		}
	case kind == reflect.Struct:
		for field := range strings.FieldsSeq(supportFields[from.Type()]) {
			name, isMasked := strings.CutSuffix(field, "?")
			if !isMasked {
				copyShown(to.FieldByName(name), from.FieldByName(name))
			} else if !from.FieldByName(name).IsZero() {
				to.FieldByName(name).SetString(withheld)
			}
		}
		reword(to)
	}
}

// reword says in our own words what a withheld text has said, as far as the shown fields tell.
func reword(value reflect.Value) {
	switch shown := value.Addr().Interface().(type) {
	case *api.Event:
		shown.Withheld = true
	case *api.EventSummary:
		// An event without an id of its own is named by its body's digest, against which a guess could be checked.
		if strings.HasPrefix(shown.EventID, "sha256:") {
			shown.EventID = ""
		}
	case *api.Alert:
		shown.Subject = "the gateway"
		if shown.Source != "" {
			shown.Subject = "source " + shown.Source
		}
	case *api.Delivery:
		if shown.Reason != "" {
			shown.Reason = "the destination's filter leaves it out"
		}
	case *api.Attempt:
		if shown.Error != "" && shown.HTTPStatus != 0 {
			shown.Error = fmt.Sprint("answered ", shown.HTTPStatus)
		} else if shown.Error != "" {
			shown.Error = "failed, for a reason that is " + withheld
		}
	case *api.Lookup:
		shown.Text = "The result is: " + strings.ReplaceAll(shown.Result, "_", " ") + "."
		if shown.Result == api.LookupFound && shown.Status != "" {
			shown.Text = fmt.Sprintf("The provider's API says %q.", shown.Status)
		}
	}
}
