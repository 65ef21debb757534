package admin

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/traffic"
	"github.com/postern/postern/internal/yamlread"
)

// A param is a parameter of the query string.
type param struct {
	name     string
	required bool
	kind
	about string
}

// A kind says which values a param takes. The zero kind takes any text.
type kind struct {
	// rule completes the phrase "must be", and valid checks it.
	rule  string
	valid func(string) bool
	// jsonType and options describe the kind in the OpenAPI document.
	jsonType string
	options  []string
}

func number(most int64) kind {
	return kind{rule: fmt.Sprint("a whole number from 1 to ", most), jsonType: "integer", valid: func(s string) bool {
		n, err := strconv.ParseInt(s, 10, 64)
		return err == nil && n >= 1 && n <= most
	}}
}

func oneOf[T ~string](values ...T) kind {
	options := each(values, func(value T) string { return string(value) })
	valid := func(text string) bool { return slices.Contains(options, text) }
	return kind{rule: "one of " + strings.Join(options, ", "), valid: valid, options: options}
}

func parsedBy[T any](parse func(string) (T, bool), rule string) kind {
	return kind{rule: rule, valid: func(text string) bool {
		_, ok := parse(text)
		return ok
	}}
}

// allParams returns the parameters by name. Where a name has several meanings, a colon and a label follow it.
func allParams() map[string]param {
	var text kind
	flag := kind{rule: "true or false", jsonType: "boolean", valid: func(text string) bool {
		_, err := strconv.ParseBool(text)
		return err == nil
	}}
	duration := parsedBy(yamlread.ParseDuration, "a positive duration with its unit, such as 30s, 5m, 72h or 7d")
	date := parsedBy(api.ParseDate, api.TimeFormats)
	past := parsedBy(api.ParsePast, "an age such as 2h, "+api.TimeFormats)
	ranges := oneOf(each(traffic.Ranges(), func(r traffic.Range) string { return r.Name })...)
	zone := parsedBy(api.ParseZone, "a time zone such as Europe/Berlin or UTC, or an offset such as +02:00")
	row := number(math.MaxInt64)
	is := func(k kind, about string) param { return param{kind: k, about: about} }
	return map[string]param{
		"limit":  is(number(api.MaxPage), "The most items to list; 50 by default"),
		"cursor": is(row, "The next_cursor of the previous page"),
		"within": is(duration, "Stop after about this long. A short or empty page may then have a next_cursor"),
		"range":  is(ranges, "How far back to go; by default as far as there is traffic, up to 24h"),

		"q":             is(text, "Text in the body, even if escaped. For events, also an id of the event, its payment or its order"),
		"source":        is(text, "The source's name"),
		"destination":   is(text, "The destination's name"),
		"type":          is(text, "A pattern of event types, in which * stands for any text"),
		"object_id":     is(text, "The provider's id for the payment"),
		"event_id":      is(text, "The provider's id for the event"),
		"state":         is(oneOf(model.DeliveryStates()...), "The state of a delivery. Without a destination, filtered means by all"),
		"state:payment": is(oneOf(model.PaymentOpen, model.PaymentStuck, model.PaymentFinal), "The payment's state"),
		"status":        is(text, "The payment's status"),
		"kind":          is(text, "The kind of object, such as payout"),
		"ref":           is(row, "The payment's ref, which needs no search. The id in the path may then be -"),
		"since":         is(past, "Received at or after this time"),
		"until":         is(past, "Received before this time. A date means its start, so that day is not included"),
		"reason":        is(oneOf(scheme.Reasons()...), "Why the request was rejected"),
		"remote_addr":   is(text, "The sender's address"),
		"id:rejection":  is(row, "The rejection's id"),
		"suspects":      is(flag, "Only events that have suspect duplicates"),
		"all:alerts":    is(flag, "Also list the alerts that were resolved in the last 30 days"),

		"messages":           is(flag, "Also list payment messages. A destination, a state or a type has the same effect"),
		"q:id":               is(text, "An order's id, a payment's id, an event's id or a transaction hash"),
		"order_id":           is(text, "The app's id for the order"),
		"order_scope":        is(text, "The order's scope. By default it is that of an app's token, or else the shared one"),
		"order_scope:filter": is(text, "The order_scope of the payment's source"),
		"outcome":            is(oneOf(payment.Outcomes()...), "The payment's outcome"),
		"flag":               is(oneOf(payment.Flags()...), "One of the payment's flags"),
		"review":             is(oneOf(append(payment.Reviews(), api.AnyReview)...), "Why the payment is in review"),
		"conflict":           is(flag, "Only payments with a status that contradicts their outcome"),
		"paid_twice":         is(flag, "Only the paid payments of orders that have more than one"),
		"since:dated":        is(past, "Paid at or after this time. A payment that was never paid counts when it was first seen"),
		"until:dated":        is(past, "Paid before this time. A date means its start, so that day is not included"),
		"tz":                 is(zone, "The time zone of a date or a time that names none; UTC by default"),
		"by_day":             is(flag, "Give each day its own rows"),
		"within:report":      is(duration, "Stop after about this long. The answer may then have a partial_until"),
		"timeline":           is(flag, "Add each payment's timeline. An app's token may not ask for that"),
		"force:status":       is(flag, "Allow a status that is not final, or that looks misspelt"),
		"if_match:payment":   is(text, "The payment's digest. If the payment has changed since, the answer is 409"),
		"restate":            is(flag, "Also send each listed payment's credit again as payment.updated, as after a restore"),
		"announce":           is(flag, "Also send payment.paid to destinations that were added after the payment was paid"),

		"payment":           is(text, "The payment's payment_id, or the object_id of its events"),
		"ref:erase":         is(row, "The payment's ref, which needs no search"),
		"order":             is(text, "The app's id for the order"),
		"order_scope:erase": is(text, "The order's scope, or - for the shared one. It is needed if several scopes have the id"),

		"replayed_since": is(past, "Only events that have been replayed since this time"),

		"since:sync":   is(past, "The start of the provider's list. For a later page, send the since of the first answer"),
		"page":         is(text, "The next_page of the previous answer"),
		"dry_run:sync": is(flag, "Only say what would change"),

		"all":               is(flag, "Choose every event. It is required if no filter is given"),
		"dry_run":           is(flag, "Only count, and change nothing"),
		"force":             is(flag, "Make the change even if it is unsafe"),
		"variant":           is(number(math.MaxInt32), "Deliver this variant as a separate event"),
		"suspects:deliver":  is(flag, "Deliver the suspect duplicates as separate events, instead of the originals"),
		"suspects:discard":  is(flag, "Discard the suspect duplicates as true duplicates"),
		"variant:discard":   is(number(math.MaxInt32), "Discard this suspect duplicate as a true duplicate"),
		"examine":           is(duration, "Verify the requests with the current keys for up to this long, and add a diagnosis"),
		"if_match:recovery": is(text, "The digest of a dry run. Exactly its requests are recovered, or the answer is 409"),
		"clock_error":       is(duration, "How far Postern's clock may have been ahead or behind; at most 25h"),
		"for":               is(duration, "End the hold after this long"),
		"reason:why":        is(text, "The reason, for the audit log"),
		"if_match:count":    is(text, "The digest of a dry run. Exactly what it counted is changed, or the answer is 409"),
		"destination:list":  is(text, "Only these destinations. Separate several names with commas"),
		"pending":           is(flag, "Also discard the deliveries that are still pending"),
		"if_match:hold":     is(text, "The digest of a listed hold. Only that hold is ended"),

		"actor":       is(text, "The name of the token that made the change, or postern for the gateway itself"),
		"action":      is(text, "An action such as keys.retire, or all actions of a topic such as keys"),
		"q:audit":     is(text, "Text in the subject or the detail, in upper or lower case"),
		"since:audit": is(past, "Made at or after this time"),
		"until:audit": is(past, "Made before this time"),

		"api":        is(text, "The API's name, instead of a source"),
		"client":     is(text, "The name of the API's client"),
		"id:key":     is(text, "The key's id"),
		"grace":      is(duration, "The time from now to expiry. Without it, a week plus the retry horizon is added"),
		"group":      is(text, "The key's group. A rotation and its evidence stay within one group"),
		"forever":    is(flag, "The key never expires"),
		"if_ends":    is(date, "Change nothing unless the key now expires at this time"),
		"strict":     is(flag, "Refuse a secret that looks damaged, such as one in quotes, instead of warning about it"),
		"not_before": is(date, "The key is valid from this time"),
		"not_after":  is(date, "The key is valid until this time"),
		"algorithm":  is(text, "An API client's algorithm under RFC 9421"),
	}
}

func paramsOf(r route) []param {
	all := allParams()
	return each(strings.Fields(r.params), func(word string) param {
		key, required := strings.CutSuffix(word, "!")
		p := all[key]
		p.name, _, _ = strings.Cut(key, ":")
		p.required = required
		return p
	})
}

// A query is a request whose parameters have been checked. Its methods return zero for a parameter that is absent.
type query struct {
	url.Values
	path     func(name string) string
	caller   access.Caller
	key      api.NewKey
	order    map[string]string
	savedLog api.SavedLog
}

// readQuery rejects unknown and empty parameters. Otherwise a misspelt filter or an unset shell variable would match
// everything.
func readQuery(r *http.Request, known []param) (query, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return query{}, badRequest("the query string is malformed")
	}
	for _, p := range known {
		switch given := values[p.name]; {
		case given == nil && p.required:
			return query{}, badParam(p.name, p.name+" is needed")
		case given == nil:
		case len(given) > 1 || given[0] == "":
			return query{}, badParam(p.name, p.name+" takes one value, which must not be empty")
		case p.valid != nil && !p.valid(given[0]):
			return query{}, badParam(p.name, p.name+" must be "+p.rule)
		}
	}
	names := each(known, func(p param) string { return p.name })
	for name := range values {
		if !slices.Contains(names, name) {
			list := strings.Join(names, ", ")
			return query{}, badRequest(fmt.Sprintf("unknown parameter %q; the parameters here are: %s", name, list))
		}
	}
	return query{Values: values, path: pathValues(r)}, nil
}

func (q query) number(name string) int64 {
	n, _ := strconv.ParseInt(q.Get(name), 10, 64)
	return n
}

func (q query) flag(name string) bool {
	set, _ := strconv.ParseBool(q.Get(name))
	return set
}

func (q query) duration(name string) time.Duration {
	d, _ := yamlread.ParseDuration(q.Get(name))
	return d
}

func (q query) time(name string) time.Time {
	t, _ := api.ParsePastIn(q.Get(name), q.zone())
	return t
}

func (q query) zone() *time.Location {
	if zone, ok := api.ParseZone(q.Get("tz")); ok {
		return zone
	}
	return time.UTC
}
