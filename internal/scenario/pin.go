package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/scheme"
)

// pin gives each field that a source expects one of its expected values. A field that has one already keeps it.
func (c *Callback) pin(expect []scheme.Expectation) error {
	for _, e := range expect {
		place := c.placeOf(e)
		var err error
		if c.Body, _, err = c.pinAt(place, pinning{allowed: e.Values()}); err != nil {
			return fmt.Errorf("cannot give %s the value that expect pins: %w", place.Name, err)
		}
		if place.Header != "" && !slices.Contains(e.Values(), c.Header.Get(place.Header)) {
			c.Header.Set(place.Header, e.Values()[0])
		}
	}
	return nil
}

// copyOrderID adds the order id where a source reads it, if that is not where its preset does. It leaves alone a field
// that already has a job, such as the payment's id. [Run.Surprises] then says so.
func (r *Run) copyOrderID(s *scheme.Scheme) {
	preset, err := scheme.Preset(s.Name)
	if err != nil {
		return
	}
	fields := orderFields(s)
	if len(fields) == 0 || slices.Equal(fields, orderFields(preset)) {
		return
	}
	e, err := s.Expect(fields[0], []string{r.OrderID})
	if err != nil {
		return
	}
	for i := range r.Callbacks {
		body, had, err := r.Callbacks[i].pinAt(e.Places()[0], pinning{allowed: e.Values(), asText: true})
		if had || err != nil {
			return
		}
		r.Callbacks[i].Body = body
	}
}

func orderFields(s *scheme.Scheme) []string {
	if payments := s.Describe().Payments; payments != nil {
		return payments.OrderID
	}
	return nil
}

// placeOf returns where a verifier will read a field: in the first of its places that has a value.
func (c *Callback) placeOf(e scheme.Expectation) scheme.Place {
	for _, place := range e.Places() {
		if _, had, _ := c.pinAt(place, pinning{allowed: e.Values()}); had {
			return place
		}
	}
	return e.Places()[0]
}

// pinAt returns the body with an allowed value at one place, and reports whether the place had any value before.
func (c *Callback) pinAt(place scheme.Place, p pinning) (body []byte, had bool, err error) {
	if place.Header != "" {
		return c.Body, c.Header.Get(place.Header) != "", nil
	}
	if json.Valid(c.Body) {
		body, err = p.set(c.Body, place.Steps)
		if !p.changed {
			body = c.Body
		}
		return body, p.had, err
	}
	form, err := url.ParseQuery(string(c.Body))
	if err != nil {
		return nil, false, errors.New("the body is neither JSON nor a form")
	}
	old := form.Get(place.Name)
	if slices.Contains(p.allowed, old) {
		return c.Body, old != "", nil
	}
	form.Set(place.Name, p.allowed[0])
	return []byte(form.Encode()), old != "", nil
}

// A pinning puts one of the allowed values into a body. Numbers elsewhere in JSON keep their digits.
type pinning struct {
	allowed []string
	// asText makes the value a string, even if it looks like a number.
	asText       bool
	had, changed bool
}

// set follows the steps from a value, which is nil if it is absent, and adds the objects and lists that are missing.
func (p *pinning) set(value json.RawMessage, steps []string) (json.RawMessage, error) {
	var text string
	isString := json.Unmarshal(value, &text) == nil && string(value) != "null"
	switch {
	case len(steps) == 0 && isString:
		return p.scalar(value, text, true), nil
	case len(steps) == 0:
		return p.scalar(value, strings.TrimPrefix(string(value), "null"), false), nil
	case steps[0] == "*":
		p.had, p.changed = value != nil, true
		return json.RawMessage(p.allowed[0]), nil
	case isString:
		// A path may continue inside a string that holds JSON.
		inner, err := p.set(json.RawMessage(text), steps)
		return quote(string(inner)), err
	case steps[0] == "[]" || steps[0] == "[-1]":
		return p.setItems(value, steps)
	}
	var members map[string]json.RawMessage
	if value != nil && json.Unmarshal(value, &members) != nil {
		return nil, fmt.Errorf("what holds %s is not an object", steps[0])
	}
	if members == nil {
		members = map[string]json.RawMessage{}
	}
	var err error
	if members[steps[0]], err = p.set(members[steps[0]], steps[1:]); err != nil {
		return nil, err
	}
	return json.Marshal(members)
}

func (p *pinning) setItems(value json.RawMessage, steps []string) (json.RawMessage, error) {
	var items []json.RawMessage
	if value != nil && json.Unmarshal(value, &items) != nil {
		return nil, fmt.Errorf("what stands before %s is not a list", steps[0])
	}
	if len(items) == 0 {
		items = append(items, nil)
	}
	for i := range items {
		if steps[0] == "[-1]" && i < len(items)-1 {
			continue
		}
		var err error
		if items[i], err = p.set(items[i], steps[1:]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(items)
}

// literal matches the booleans, and the numbers that every parser reads exactly.
var literal = regexp.MustCompile(`^(true|false|-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?)$`)

// scalar returns an allowed value. A string stays a string. Anything else is a boolean or a number if it looks like one.
func (p *pinning) scalar(old json.RawMessage, text string, isString bool) json.RawMessage {
	p.had = p.had || text != ""
	if old != nil && slices.Contains(p.allowed, text) {
		return old
	}
	p.changed = true
	if !isString && !p.asText && literal.MatchString(p.allowed[0]) {
		return json.RawMessage(p.allowed[0])
	}
	return quote(p.allowed[0])
}
