package admin

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/traffic"
	"github.com/postern/postern/internal/yamlread"
)

// A param is one of the query string's.
type param struct {
	name     string
	required bool
	kind
	about string
}

// A kind says which values a param takes. The zero kind takes any text.
type kind struct {
	// rule completes "must be", and valid checks it.
	rule  string
	valid func(string) bool
	// These describe it in the OpenAPI document.
	jsonType string
	options  []string
}

func number(most int64) kind {
	return kind{rule: fmt.Sprintf("a whole number from 1 to %d", most), jsonType: "integer", valid: func(text string) bool {
		n, err := strconv.ParseInt(text, 10, 64)
		return err == nil && n >= 1 && n <= most
	}}
}

func oneOf[T ~string](values ...T) kind {
	var k kind
	for _, value := range values {
		k.options = append(k.options, string(value))
	}
	k.rule, k.valid = "one of "+strings.Join(k.options, ", "), func(text string) bool { return slices.Contains(k.options, text) }
	return k
}

// allParams is by name, with a colon and a sense where a name has several.
func allParams() map[string]param {
	var text kind
	flag := kind{rule: "true or false", jsonType: "boolean", valid: func(text string) bool { _, err := strconv.ParseBool(text); return err == nil }}
	duration := kind{rule: "a positive duration with its unit, such as 30s, 5m, 72h or 7d", valid: func(text string) bool { _, ok := yamlread.ParseDuration(text); return ok }}
	date := kind{rule: "RFC 3339, a date such as 2027-01-31, or Unix seconds", valid: func(text string) bool { _, ok := parseMoment(text); return ok }}
	past := kind{rule: "RFC 3339, a date such as 2027-01-31, Unix seconds, or a time ago such as 2h", valid: func(text string) bool { _, ok := ParsePast(text); return ok }}
	var ranges []string
	for _, r := range traffic.Ranges() {
		ranges = append(ranges, r.Name)
	}
	is := func(k kind, about string) param { return param{kind: k, about: about} }
	return map[string]param{
		"limit":  is(number(MaxPage), "The most to list; 50 by default"),
		"cursor": is(number(math.MaxInt64), "The next_cursor of the page before"),
		"within": is(duration, "End the search after about this long. The page may then be short, or empty, and still have a next_cursor"),
		"range":  is(oneOf(ranges...), "How far back; by default as far as there is traffic, up to 24h"),

		"q":             is(text, "Text in the body, exactly. For events, also our id or the provider's"),
		"source":        is(text, "The source's name"),
		"destination":   is(text, "The destination's name"),
		"type":          is(text, "A pattern of event types, in which * stands for any text"),
		"object_id":     is(text, "The provider's id for the payment"),
		"event_id":      is(text, "The provider's id for the event"),
		"state":         is(oneOf(model.DeliveryStates()...), "The state of a delivery"),
		"state:payment": is(oneOf(model.PaymentOpen, model.PaymentStuck, model.PaymentFinal), "The payment's state"),
		"status":        is(text, "The payment's status"),
		"kind":          is(text, "The kind of object, such as payout"),
		"ref":           is(number(math.MaxInt64), "The payment's ref, which finds it at once. The id in the path may then be -"),
		"since":         is(past, "Received from this time"),
		"until":         is(past, "Received before this time"),
		"reason":        is(oneOf(scheme.Reasons()...), "Why it was refused"),
		"remote_addr":   is(text, "The sender's address"),
		"id:rejection":  is(number(math.MaxInt64), "The rejection's id"),
		"suspects":      is(flag, "Only events that have suspect duplicates"),
		"all:alerts":    is(flag, "Also those resolved in the last 30 days"),

		"all":              is(flag, "Every event, where no filter is given"),
		"dry_run":          is(flag, "Only count"),
		"force":            is(flag, "Do it although it would be refused as unsafe"),
		"variant":          is(number(math.MaxInt32), "Deliver this variant as an event of its own"),
		"suspects:deliver": is(flag, "Deliver the suspect duplicates as events of their own, and not the events that they repeat"),
		"suspects:discard": is(flag, "Take the suspect duplicates for true duplicates"),
		"variant:discard":  is(number(math.MaxInt32), "Take this suspect duplicate for a true duplicate"),
		"clock_error":      is(duration, "How far our clock may have been off, either way; at most 25h"),
		"for":              is(duration, "End it after this long"),
		"reason:why":       is(text, "Why, for the audit log"),

		"api":        is(text, "The API's name, in place of a source"),
		"client":     is(text, "The API's client"),
		"id:key":     is(text, "The key's id"),
		"grace":      is(duration, "The key, or the others, end this long from now. Without it, a week plus the retry horizon is added"),
		"group":      is(text, "The key's group. A rotation and its evidence stay within one group"),
		"forever":    is(flag, "The key has no end, which undoes a rotation"),
		"not_before": is(date, "The key is valid from this time"),
		"not_after":  is(date, "The key is valid until this time"),
		"algorithm":  is(text, "An API client's algorithm under RFC 9421"),
	}
}

// paramsOf reads a route's list of them.
func paramsOf(r route) (list []param) {
	all := allParams()
	for word := range strings.FieldsSeq(r.params) {
		key, required := strings.CutSuffix(word, "!")
		p := all[key]
		p.name, _, _ = strings.Cut(key, ":")
		p.required = required
		list = append(list, p)
	}
	return list
}

// ParsePast reads a time as ParseTime does, or as a time ago.
func ParsePast(text string) (time.Time, bool) {
	if ago, ok := yamlread.ParseDuration(text); ok {
		return time.Now().Add(-ago), true
	}
	return parseMoment(text)
}

// parseMoment refuses 2027 and 20270131, which as Unix seconds would be in 1970,
// and so match everything.
func parseMoment(text string) (time.Time, bool) {
	t, err := ParseTime(text)
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return t, err == nil && (seconds == 0 || seconds >= 1e8)
}

// ParseTime reads Unix seconds, RFC 3339, or a date, which starts in UTC.
func ParseTime(text string) (time.Time, error) {
	const year5000 = 95617584000
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && seconds >= 0 && seconds < year5000 {
		return time.Unix(seconds, 0), nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day, nil
	}
	return time.Parse(time.RFC3339, text)
}
