package money

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/yamlread"
)

// A text says where an id, a status or another word is. The values of several parts are joined by colons.
type text struct {
	parts []part
	// pattern, if set, has one group, which is the piece of each value that counts.
	pattern *regexp.Regexp
}

type part struct {
	field    field
	optional bool
}

// readText returns nil for [], which turns an entry off.
func (s syntax) readText(v yamlread.Value) *text {
	t := new(text)
	if v.IsMap() {
		o := v.Object("field", "pattern")
		t.pattern = readPattern(o.Get("pattern"))
		v = o.Require("field", "say where the value is")
	}
	if v.Blank() {
		v.Errorf("has no value; write a path such as data.id, or [] if you mean none")
	}
	for _, item := range v.List() {
		name, optional := strings.CutSuffix(item.Word(""), "?")
		f, err := s.parseField(name)
		if err != nil {
			item.Errorf("%v", err)
		}
		t.parts = append(t.parts, part{f, optional})
	}
	if t.parts == nil {
		return nil
	}
	return t
}

func readPattern(v yamlread.Value) *regexp.Regexp {
	if !v.Present() {
		return nil
	}
	pattern, err := regexp.Compile(v.Text())
	if err != nil || pattern.NumSubexp() != 1 {
		v.Errorf(`must be a regular expression with one group, such as "^order-(.+)"`)
		return nil
	}
	return pattern
}

// fields lists every path that the text may read.
func (t *text) fields() (paths []string) {
	for _, p := range t.parts {
		for _, alternative := range p.field {
			paths = append(paths, alternative.text)
		}
	}
	return paths
}

// maxValue bounds the work on one value, which every item of a batch may read again.
const maxValue = 4096

// each returns the values of a field that are not empty. It returns false if one of them is unreadable.
func (s scope) each(f field, pattern *regexp.Regexp) (values []string, ok bool) {
	for _, n := range s.find(f) {
		value, ok := n.scalar()
		if !ok || len(value) > maxValue {
			return nil, false
		}
		if s.SignsDoubles && value != "" && n.kind == '0' {
			value = wholeNumber(value)
		}
		if pattern != nil {
			match := pattern.FindStringSubmatch(value)
			if match == nil {
				continue
			}
			value = match[1]
		}
		if value != "" {
			values = append(values, value)
		}
	}
	return values, true
}

// wholeNumber writes 5.0 and 5e0 as 5. If all three have one signature, they must not be three payments.
func wholeNumber(number string) string {
	double, err := strconv.ParseFloat(number, 64)
	if err != nil || !strings.ContainsAny(number, ".eE") || double != math.Trunc(double) {
		return number
	}
	return strconv.FormatFloat(double, 'f', 0, 64)
}

// join returns "" unless each required part has exactly one value, which a list may repeat.
func (s scope) join(t *text) (joined string) {
	if t == nil {
		return ""
	}
	for _, p := range t.parts {
		values, ok := s.each(p.field, t.pattern)
		switch {
		case !ok || !allEqual(values) || values == nil && !p.optional:
			return ""
		case values == nil:
		case joined == "":
			joined = values[0]
		default:
			joined += ":" + values[0]
		}
	}
	return joined
}

// all returns every value of every part.
func (s scope) all(t *text) (values []string) {
	if t == nil {
		return nil
	}
	for _, p := range t.parts {
		more, _ := s.each(p.field, t.pattern)
		values = append(values, more...)
	}
	return values
}

func allEqual(values []string) bool {
	for _, value := range values {
		if value != values[0] {
			return false
		}
	}
	return true
}

// storable returns "" for a text that a report may not have.
func storable(text string) string {
	if len(text) > payment.MaxText || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return ""
	}
	return text
}

// ParseTime reads Unix seconds, Unix milliseconds or an ISO 8601 time. A time without a zone is in UTC. It returns the
// zero time for any other text, and for a time outside the years 1970 to 2999.
func ParseTime(text string) time.Time {
	const firstMillis = 100_000_000_000 // As seconds, this would be in the year 5138.
	if text == "" {
		return time.Time{}
	}
	var t time.Time
	if !strings.Contains(text, ":") {
		number, _ := strconv.ParseFloat(text, 64)
		if number < firstMillis {
			number *= 1000
		}
		if number > 0 && number < 1000*firstMillis {
			t = time.UnixMilli(int64(math.Round(number)))
		}
	}
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateTime} {
		if t.IsZero() {
			t, _ = time.Parse(layout, text)
		}
	}
	if t.UnixMilli() <= 0 || t.Year() > 2999 {
		return time.Time{}
	}
	return t.UTC()
}
