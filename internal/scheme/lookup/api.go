// Package lookup implements the lookup block of the scheme language, which describes a provider's API. It builds
// requests and reads answers. Package providerapi sends them.
//
// Start at [Read].
package lookup

import (
	"errors"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme/money"
	"github.com/postern/postern/internal/yamlread"
)

// An API describes how to ask one provider about its payments. It is safe for concurrent use once it is read.
type API struct {
	// URL is nil if each user runs a server of their own.
	URL *url.URL
	// Interval is the default time between two requests.
	Interval time.Duration
	// TokenPath is set if the credentials must first be exchanged for an OAuth 2 token.
	TokenPath string
	// Notes tell an operator what to know about this API.
	Notes []string
	// Payments reads one object of an answer.
	Payments *money.Rules
	Requests []*Request
	// List is nil if the API cannot list payments by time.
	List *List

	headers, query []pair
	basic          template
	signer         *signer
	// uses holds the placeholders that some request cannot do without.
	uses map[string]bool

	notFound, denied, failed money.Condition
	object                   money.Text
	partial                  money.Condition
	shows                    []shown
	paidAt, createdAt        money.Text
}

// A Request asks about one object, by its id.
type Request struct {
	Call
	Name string
	// Kind is empty if the object is not itself a payment, but belongs to one or leads to one.
	Kind payment.Kind
	// Example is an id of the right form that no object has.
	Example string

	form *regexp.Regexp
	// asked says where an answer repeats the id. If it is not set, that is the payment's id.
	asked money.Text
	// idField is set if an answer does not repeat the id. It names the member under which the id is added.
	idField        string
	hints, follows []pointer
	additions      []*Addition
}

// An Addition is a further request. Its answer becomes a member of the first answer's object.
type Addition struct {
	Call
	Name string
	// Optional is set if the payment can be read when the API refuses this request.
	Optional bool
	when     money.Condition
	// id says where the object has the id to ask about, and asked where the answer repeats it. Both are optional.
	id, asked money.Text
}

// A shown is an outcome that an answer would state, if the answer meets the condition.
type shown struct {
	outcome payment.Outcome
	when    money.Condition
}

// FieldNames lists the settings that [Read] reads.
func FieldNames() []string {
	return []string{
		"url", "rate", "notes", "headers", "query", "basic", "oauth2", "signer", "not_found", "denied", "failed",
		"object", "payment", "partial", "shows", "paid_at", "created_at", "requests", "list",
	}
}

// defaultInterval applies where a provider publishes no limit.
const defaultInterval = time.Second / 10

// Read reads a lookup block, and records its problems in o's document. Use the result only if there are none.
func Read(o yamlread.Object) *API {
	a := &API{
		URL: ReadURL(o.Get("url")), Interval: ReadRate(o.Get("rate"), defaultInterval), Notes: o.Get("notes").Words(),
		notFound: money.ReadCondition(o.Get("not_found")), denied: money.ReadCondition(o.Get("denied")),
		failed: money.ReadCondition(o.Get("failed")), partial: money.ReadCondition(o.Get("partial")),
		object: money.ReadText(o.Get("object")),
		paidAt: money.ReadText(o.Get("paid_at")), createdAt: money.ReadText(o.Get("created_at")),
		uses: map[string]bool{},
	}
	a.readAuthentication(o)
	if v := o.Require("payment", "say how to read a payment from the API's answer"); v.Present() {
		a.Payments = money.Read(v, nil, money.Coverage{})
		if a.Payments == nil {
			v.Errorf("is empty; say how to read a payment from the API's answer")
		}
	}
	a.shows = readShows(o.Get("shows"))
	requests := o.Require("requests", "describe one, such as {payment: {get: \"/payments/{id}\"}}")
	for _, entry := range requests.Entries() {
		a.Requests = append(a.Requests, a.readRequest(entry))
	}
	if requests.Present() && !slices.ContainsFunc(a.Requests, func(r *Request) bool { return r.Kind == payment.KindPayment }) {
		requests.Errorf("needs a request of the kind payment, with which a payment can be confirmed")
	}
	if v := o.Get("list"); v.Present() {
		a.List = a.readList(v)
	}
	return a
}

// readShows reads a list whose items are an outcome, or an outcome with a condition.
func readShows(v yamlread.Value) (shows []shown) {
	names := []string{string(payment.Refunded), string(payment.Disputed), string(payment.Reversed)}
	for _, item := range v.List() {
		if !item.IsMap() {
			shows = append(shows, shown{outcome: payment.Outcome(item.OneOf(names...))})
			continue
		}
		for _, entry := range item.Object(names...).Entries() {
			shows = append(shows, shown{payment.Outcome(entry.Name), money.ReadCondition(entry.Value)})
		}
	}
	return shows
}

func (a *API) readAuthentication(o yamlread.Object) {
	a.headers, a.query = a.readHeaders(o.Get("headers")), a.readPairs(o.Get("query"))
	if v := o.Get("basic"); v.Present() {
		a.basic = a.readTemplate(v)
		if !strings.Contains(v.Text(), ":") {
			v.Errorf(`must be a name and a password with a colon between them, such as "{api_key}:"`)
		}
	}
	if v := o.Get("oauth2"); v.Present() {
		a.TokenPath = v.Word("")
		a.uses[placeKey], a.uses[placeSecret] = true, true
		if !strings.HasPrefix(a.TokenPath, "/") {
			v.Errorf("must be the path at which the API gives out tokens, such as /oauth2/token")
		}
	}
	if v := o.Get("signer"); v.Present() {
		a.signer = findSigner(v.OneOf(SignerNames()...))
		a.uses[a.signer.key] = true
	}
}

func (a *API) readRequest(entry yamlread.Entry) *Request {
	const related = "related"
	o := entry.Object(append(callFields(), "kind", "id", "example", "asked", "id_field", "hint", "follow", "also")...)
	r := &Request{
		Call: a.readCall(o, placeID), Name: entry.Name, Example: o.Get("example").Word("0"), form: anyID,
		asked: money.ReadText(o.Get("asked")), hints: readPointers(o.Get("hint")), follows: readPointers(o.Get("follow")),
		idField: o.Get("id_field").Word(""),
	}
	if kind := o.Get("kind").OneOf(string(payment.KindPayment), string(payment.KindPayout), related); kind != related {
		r.Kind = payment.Kind(kind)
	} else if !r.asked.IsSet() {
		o.Get("asked").Errorf("is missing; say where the answer repeats the id that was asked for")
	}
	if v := o.Get("id"); v.Present() {
		form, err := regexp.Compile(`^(?:` + v.Text() + `)$`)
		if err != nil {
			v.Errorf(`must be a regular expression for the whole id, such as "pay_[0-9a-z]{1,40}"`)
			return r
		}
		r.form = form
	}
	if r.sendsPiece() && !r.asked.IsSet() {
		o.Get("asked").Errorf("is missing; say where the answer repeats the piece of the id that is sent")
	}
	if !r.Takes(r.Example) {
		o.Get("example").Errorf("must be a made-up id of the form that id gives")
	}
	for _, also := range o.Get("also").Entries() {
		more := also.Object(append(callFields(), "when", "optional", "id", "asked")...)
		r.additions = append(r.additions, &Addition{
			Call: a.readCall(more, placeID), Name: also.Name,
			id: money.ReadText(more.Get("id")), asked: money.ReadText(more.Get("asked")),
			Optional: more.Get("optional").Bool(), when: money.ReadCondition(more.Get("when")),
		})
	}
	return r
}

// Named returns nil if no request has that name.
func (a *API) Named(name string) *Request {
	return a.find(func(r *Request) bool { return r.Name == name })
}

// For returns the request that asks about a payment, or nil if there is none.
func (a *API) For(kind payment.Kind, id string) *Request {
	return a.find(func(r *Request) bool { return r.Kind == kind && r.Takes(id) })
}

func (a *API) find(match func(*Request) bool) *Request {
	if i := slices.IndexFunc(a.Requests, match); i >= 0 {
		return a.Requests[i]
	}
	return nil
}

// Needs reports whether requests cannot be made without a source's api_key, api_secret or account.
func (a *API) Needs(setting string) bool { return a.uses[setting] }

// ReadURL returns nil if the value is absent or wrong.
func ReadURL(v yamlread.Value) *url.URL {
	if !v.Present() {
		return nil
	}
	u, err := ParseURL(v.Word(""))
	if err != nil {
		v.Errorf("%v", err)
	}
	return u
}

// ParseURL reads the address of an API.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return nil, errors.New("must start with https://; give the API's address, such as https://btcpay.example")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("must have no login, query or fragment; give the API's address, such as https://btcpay.example")
	}
	return u, nil
}

// ReadRate reads a rate such as 10/s or 240/m, and returns the time between two requests.
func ReadRate(v yamlread.Value, def time.Duration) time.Duration {
	if !v.Present() {
		return def
	}
	number, unit, _ := strings.Cut(v.Word(""), "/")
	period := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}[strings.TrimSpace(unit)]
	count, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || count < 1 || count > int(period.Milliseconds()) {
		v.Errorf("must be a number of requests in a second, a minute or an hour, such as 10/s, 240/m or 1000/h; at most 1000/s")
		return def
	}
	return time.Duration(math.Ceil(float64(period.Milliseconds())/float64(count))) * time.Millisecond
}
