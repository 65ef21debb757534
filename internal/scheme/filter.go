package scheme

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/wildcard"
)

// This file has a destination's where. It names and reads fields as expect does, and its values are patterns as in types.

// A Term requires a field of the body to hold one of some patterns.
type Term struct {
	Field  string   `json:"field"`
	Values []string `json:"values"`
	// Waivable is set if [Filter.Check] may be asked to pass over this term.
	Waivable bool `json:"waivable,omitempty"`
}

// FilterTerm returns the term for a signed field of the scheme's events.
func (s *Scheme) FilterTerm(name string, values []string) (Term, error) {
	if s.hint {
		// The events of such a source are the answers of the provider's API, and not its callbacks.
		return BodyTerm(name, values)
	}
	if !s.coversBody() {
		return Term{}, errors.New("this provider does not sign the body, so anyone could change that field")
	}
	f, err := s.parseField(name)
	if err == nil && slices.ContainsFunc(f.paths, func(p path) bool { return p.text == s.signatureField }) {
		err = errors.New("is the signature, which is not signed itself; use another field")
	}
	if err != nil {
		return Term{}, err
	}
	return f.term(values)
}

// BodyTerm returns the term for a field of a body that can be trusted as a whole.
func BodyTerm(name string, values []string) (Term, error) {
	if strings.Contains(name, "header:") || strings.Contains(name, "query:") {
		return Term{}, errNotInBody
	}
	f, err := new(Scheme).parseField(name)
	if err != nil {
		return Term{}, err
	}
	return f.term(values)
}

var errNotInBody = errors.New("only the body is kept, so only its fields can choose a destination; " +
	"use a field of the body, or types")

func (f field) term(values []string) (Term, error) {
	var names []string
	for _, p := range f.paths {
		if !p.inBody() {
			return Term{}, errNotInBody
		}
		names = append(names, p.text)
	}
	if len(values) == 0 || slices.Contains(values, "") {
		return Term{}, errors.New(`has no value; give those that the field may hold, or "*" for any`)
	}
	t := Term{Field: strings.Join(names, "|"), Values: values}
	if f.optional {
		t.Field += "?"
	}
	return t, nil
}

// Paths lists the places where the term's field may be.
func (t Term) Paths() []string { return strings.Split(strings.TrimSuffix(t.Field, "?"), "|") }

// A FilterSpec is all that is needed to check a body. Its JSON is part of the stored format.
type FilterSpec struct {
	Terms          []Term           `json:"terms"`
	Wrapping       rewrite.Wrapping `json:"wrapping,omitzero"`
	SignatureField string           `json:"signature_field,omitempty"`
}

// EventFilter returns the filter that applies terms to the scheme's events.
func (s *Scheme) EventFilter(terms []Term) FilterSpec {
	if s.hint || s.rewrite == nil {
		return FilterSpec{Terms: terms}
	}
	return FilterSpec{Terms: terms, Wrapping: s.rewrite.Wrapping, SignatureField: s.signatureField}
}

// Encode returns the text for [ParseFilter].
func (spec FilterSpec) Encode() string {
	text, _ := json.Marshal(spec) //nolint:errchkjson // It holds only texts and flags.
	return string(text)
}

// A Filter checks bodies. It is safe for concurrent use.
type Filter struct {
	spec      FilterSpec
	unwrapper *rewrite.Recipe
	// fields has the field of each term.
	fields []field
	reader *fieldReader
}

// ParseFilter reads the result of [FilterSpec.Encode].
func ParseFilter(text string) (*Filter, error) {
	f := new(Filter)
	if err := json.Unmarshal([]byte(text), &f.spec); err != nil {
		return nil, err
	}
	for _, t := range f.spec.Terms {
		parsed, err := new(Scheme).parseField(t.Field)
		if err != nil {
			return nil, fmt.Errorf("%q %w", t.Field, err)
		}
		f.fields = append(f.fields, parsed)
	}
	f.unwrapper, f.reader = f.spec.Wrapping.Unwrapper(), newFieldReader(f.fields)
	return f, nil
}

// A Mismatch says why a body has not passed a filter. Its texts are short, and in the past tense, because they are kept.
type Mismatch struct {
	// Wanted is such as `livemode to be "true"`, and Found such as `it was "false"`. Only Found quotes the body.
	Wanted, Found string
	// Unreadable is set if the field may have matched, had it been readable.
	Unreadable bool
}

// Check returns nil if a body passes. With waive, it passes over the terms that allow that.
//
// In a list, one matching item is enough, because a batch that is left out takes all its items with it.
func (f *Filter) Check(body []byte, waive bool) *Mismatch {
	found := f.read(body)
	find := func(at path) finding { return found[f.reader.slots[at.text]] }
	var doubt *Mismatch
	for i, t := range f.spec.Terms {
		at := f.fields[i].first(find)
		switch {
		case waive && t.Waivable:
		case at.unreadable:
			const why = "it could not be read: it was repeated or malformed, or it was an object or a list"
			doubt = &Mismatch{Wanted: t.wanted(), Found: why, Unreadable: true}
		case !t.allows(at.values, f.fields[i].optional):
			return &Mismatch{Wanted: t.wanted(), Found: describeFound(at.values)}
		}
	}
	return doubt
}

func (f *Filter) read(body []byte) []finding {
	if f.unwrapper != nil {
		unwrapped, err := f.unwrapper.Apply(body, f.spec.SignatureField)
		if err != nil {
			return f.reader.unreadable()
		}
		body = unwrapped.Fields
	}
	found, _ := f.reader.read(body)
	return found
}

func (t Term) allows(values []value, optional bool) bool {
	if optional && (len(values) == 0 || slices.ContainsFunc(values, value.empty)) {
		return true
	}
	return slices.ContainsFunc(values, func(v value) bool { return !v.empty() && slices.ContainsFunc(t.Values, v.matches) })
}

func (v value) matches(pattern string) bool {
	if v.kind == 't' || v.kind == 'f' {
		// These are the spellings that the other settings of the file take.
		pattern = strings.ToLower(pattern)
		switch pattern {
		case "yes", "on":
			pattern = "true"
		case "no", "off":
			pattern = "false"
		}
	}
	return wildcard.Match(pattern, v.text)
}

func (t Term) wanted() string {
	name, optional := strings.CutSuffix(t.Field, "?")
	if optional {
		return name + " to be absent or " + QuoteSome(t.Values, " or ")
	}
	return name + " to be " + QuoteSome(t.Values, " or ")
}

func describeFound(values []value) string {
	var texts []string
	for _, v := range values {
		if !v.empty() && len(texts) <= maxQuoted && !slices.Contains(texts, v.text) {
			texts = append(texts, v.text)
		}
	}
	if texts == nil {
		return "it was absent or empty"
	}
	return "it was " + QuoteSome(texts, " and ")
}

// A reason quotes at most maxQuoted values, and at most maxQuotedRunes of each.
const (
	maxQuoted      = 5
	maxQuotedRunes = 60
)

// QuoteSome quotes the first few texts. The result is short and printable, whatever they hold.
func QuoteSome(texts []string, separator string) string {
	var quoted []string
	for _, text := range texts[:min(len(texts), maxQuoted)] {
		if start := fmt.Sprintf("%.*s", maxQuotedRunes, text); start != text {
			text = start + "…"
		}
		quoted = append(quoted, strconv.Quote(text))
	}
	if len(texts) > maxQuoted {
		quoted = append(quoted, "others")
	}
	return strings.Join(quoted, separator)
}
