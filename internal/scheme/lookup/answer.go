package lookup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme/money"
)

// A Verdict says what kind of answer an API has given.
type Verdict int

// The kinds of answer.
const (
	Found Verdict = iota
	NotFound
	// Denied means that the API does not accept the credentials.
	Denied
	// Throttled means that the API wants fewer requests.
	Throttled
	// Down means that the API cannot answer any request now.
	Down
	// Unusable means that the API has refused this request, or that its answer cannot be read.
	Unusable
)

// Judge reads an answer's status and body. The conditions of the block see them as the fields status and body.
func (a *API) Judge(status int, body []byte) Verdict {
	isJSON := jsontext.Value(body).IsValid()
	if !isJSON {
		body = []byte("null")
	}
	d := money.JSON(fmt.Appendf(nil, `{"status":%d,"body":%s}`, status, body))
	switch {
	case status == http.StatusTooManyRequests:
		return Throttled
	case status >= http.StatusInternalServerError, status/100 == 3, status == http.StatusRequestTimeout:
		return Down
	case status == http.StatusUnauthorized, a.denied.Holds(d):
		return Denied
	case status/100 == 2 && !isJSON:
		return Down // This is what a proxy's or a maintenance page looks like.
	case status == http.StatusNotFound, a.notFound.Holds(d):
		return NotFound
	case status == http.StatusForbidden:
		return Denied
	case status/100 != 2, a.failed.Holds(d):
		return Unusable
	}
	return Found
}

// An Object is one payment, or one related object, as the API describes it.
type Object struct{ json []byte }

// ErrOtherPayment means that an answer does not describe the object that was asked for.
var ErrOtherPayment = errors.New("the answer is about another payment than the one that was asked for, or names none")

func (a *API) objects(body []byte) (objects []Object) {
	found := [][]byte{bytes.TrimSpace(body)}
	if a.object.IsSet() {
		found, _ = a.object.Objects(money.JSON(found[0]))
	}
	for _, text := range found {
		if bytes.HasPrefix(text, []byte("{")) {
			objects = append(objects, Object{text})
		}
	}
	return objects
}

// ErrUnknownPiece means that the API knows the piece of an id that was sent, but not yet the payment with the whole id.
var ErrUnknownPiece = errors.New("the object does not have the payment that was asked for")

// Object returns the object in an answer. It refuses an answer about anything but the id that was asked for.
func (a *API) Object(r *Request, id string, body []byte) (Object, error) {
	objects := a.objects(body)
	if len(objects) != 1 {
		return Object{}, ErrOtherPayment
	}
	o := objects[0]
	if r.AddsID() && !o.has(r.idField) {
		o = o.with(r.idField, quote(r.Sent(id)))
	}
	d := money.JSON(o.json)
	describesID := slices.ContainsFunc(a.Payments.Reports(d), func(report payment.Report) bool {
		return report.Kind == r.Kind && report.ID == id
	})
	switch {
	case r.asked.IsSet() && !slices.Contains(r.asked.All(d), r.Sent(id)), !r.asked.IsSet() && !describesID:
		return Object{}, ErrOtherPayment
	case r.sendsPiece() && !describesID:
		return Object{}, ErrUnknownPiece
	}
	return o, nil
}

// HasAdditions reports whether an object may need further requests.
func (r *Request) HasAdditions() bool { return r.additions != nil }

// Additions returns the further requests that an object needs.
func (r *Request) Additions(o Object) []*Addition {
	d := money.JSON(o.json)
	return slices.DeleteFunc(slices.Clone(r.additions), func(more *Addition) bool {
		id := more.id.In(d)
		return !more.when.Allows(d) || more.id.IsSet() && (!anyID.MatchString(id) || !staysInPath(id))
	})
}

// ID returns the id that an addition asks about. Sent is the id with which the object was asked for.
func (more *Addition) ID(o Object, sent string) string {
	return cmp.Or(more.id.In(money.JSON(o.json)), sent)
}

// Check refuses an addition's answer if it names another id than the one that was asked for.
func (more *Addition) Check(id string, body []byte) error {
	if slices.ContainsFunc(more.asked.All(money.JSON(body)), func(named string) bool { return named != id }) {
		return ErrOtherPayment
	}
	return nil
}

// With returns the object with an addition's answer, which must be valid JSON, as a member.
func (o Object) With(more *Addition, body []byte) Object { return o.with(more.Name, body) }

// with replaces a member of that name, because a repeated name could not be read.
func (o Object) with(name string, value []byte) Object {
	members := o.members()
	members[name] = value
	text, _ := json.Marshal(members) //nolint:errchkjson // Each value is valid JSON.
	return Object{text}
}

func (o Object) has(name string) bool { return o.members()[name] != nil }

func (o Object) members() map[string]json.RawMessage {
	members := map[string]json.RawMessage{}
	_ = json.Unmarshal(o.json, &members) // Judge has found the answer to be valid JSON.
	return members
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) //nolint:errchkjson // A string always encodes.
	return quoted
}

// Reports returns what an object says about payments. A report has no Answer if the object is only a part of a payment.
func (a *API) Reports(o Object) []payment.Report {
	d := money.JSON(o.json)
	reports := a.Payments.Reports(d)
	for i := range reports {
		r := &reports[i]
		r.Via, r.OrderMayFollow = payment.ViaLookup, false
		if !a.partial.Holds(d) {
			r.At, r.Answer = 0, &payment.Answer{Shows: a.shownBy(d), PaidAt: max(money.ParseTime(a.paidAt.In(d)).UnixMilli(), 0)}
		}
	}
	return reports
}

func (a *API) shownBy(d money.Document) (outcomes []payment.Outcome) {
	for _, s := range a.shows {
		if s.when.Allows(d) {
			outcomes = append(outcomes, s.outcome)
		}
	}
	return outcomes
}

// ReportsIn is like Reports, for a whole answer that has been stored as an event.
func (a *API) ReportsIn(body []byte) (reports []payment.Report) {
	for _, o := range a.objects(body) {
		reports = append(reports, a.Reports(o)...)
	}
	return reports
}

// Finding returns all that an object says.
func (a *API) Finding(o Object) payment.Finding {
	d := money.JSON(o.json)
	f := payment.Finding{
		Reports: a.Reports(o), PaidAt: money.ParseTime(a.paidAt.In(d)), CreatedAt: money.ParseTime(a.createdAt.In(d)),
	}
	if hints, _ := a.point(d, nil, func(r *Request) []pointer { return r.follows }); hints != nil {
		f.Follow = &hints[0]
	}
	return f
}
