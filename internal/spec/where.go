package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/wildcard"
)

// The limits of a where. The store reads it in every commit of its source.
const (
	maxWhereFields = 32
	maxWhereValues = 1000
)

// EncodeWhere returns a validated destination's where as the store keeps it, or "" if it has none.
func (d *Destination) EncodeWhere(s *scheme.Scheme) (string, error) {
	var terms []scheme.Term
	for _, field := range slices.Sorted(maps.Keys(d.Where)) {
		term, err := d.whereTerm(s, field)
		if err != nil {
			return "", fmt.Errorf("destination %q: where: %s: %w", d.Name, field, err)
		}
		terms = append(terms, term)
	}
	switch {
	case terms == nil:
		return "", nil
	case d.Payments:
		return scheme.FilterSpec{Terms: terms}.Encode(), nil
	}
	return s.EventFilter(terms).Encode(), nil
}

func (d *Destination) whereTerm(s *scheme.Scheme, field string) (scheme.Term, error) {
	if !d.Payments {
		return s.FilterTerm(field, d.Where[field])
	}
	term, err := scheme.BodyTerm(field, d.Where[field])
	if err != nil {
		return term, err
	}
	for _, path := range term.Paths() {
		if !slices.Contains(messageFields(), strings.Replace(path, "[-1]", "[]", 1)) {
			return term, noSuchMessageField(path)
		}
	}
	// A term that chooses payments is waived for a payment that the destination has heard of.
	term.Waivable = !slices.ContainsFunc(term.Paths(), describesChange)
	return term, nil
}

// describesChange reports whether a field tells the messages of one payment apart.
func describesChange(path string) bool {
	return slices.Contains(strings.Fields("type timestamp data.outcome data.status data.review data.version data.via data.event"), path)
}

// messageFields lists the path of every value in a payment message.
func messageFields() []string { return pathsIn(reflect.TypeFor[inbox.PaymentMessage](), "") }

func pathsIn(t reflect.Type, prefix string) (paths []string) {
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch field.Type {
		case reflect.TypeFor[inbox.PaymentData]():
			paths = append(paths, pathsIn(field.Type, prefix+key+".")...)
		case reflect.TypeFor[*inbox.Money]():
			paths = append(paths, pathsIn(field.Type.Elem(), prefix+key+".")...)
		case reflect.TypeFor[[]string]():
			paths = append(paths, prefix+key+"[]")
		default:
			paths = append(paths, prefix+key)
		}
	}
	return paths
}

func noSuchMessageField(path string) error {
	known, full := messageFields(), "data."+strings.TrimPrefix(path, "data.")
	hint := cmp.Or(name.Suggest(full, known), name.Suggest(path, known))
	switch {
	case slices.Contains(known, full+".amount"):
		hint = fmt.Sprintf(" (did you mean %q or %q?)", full+".amount", full+".currency")
	case hint == "":
		hint = "; with format: payment, where reads the message and not the provider's event, " +
			"so name a field such as data.order_id, data.kind or data.price.currency"
	}
	return errors.New("no payment message has that field" + hint)
}

// messageWords returns all that a field of a message can hold, or nil if that is not a fixed list.
func messageWords(path string) []string {
	return map[string][]string{
		"type":         payment.MessageTypes(),
		"data.kind":    {string(payment.KindPayment), string(payment.KindPayout)},
		"data.outcome": texts(payment.Outcomes()),
		"data.flags[]": texts(payment.Flags()),
	}[path]
}

func texts[T ~string](words []T) (texts []string) {
	for _, word := range words {
		texts = append(texts, string(word))
	}
	return texts
}

func (c checker) where(d *Destination, s *scheme.Scheme) {
	switch {
	case d.Where == nil || s == nil && !d.Payments:
		return
	case len(d.Where) == 0:
		c.refusef("is empty; name a field and its values, or leave it out to take all events")
	case len(d.Where) > maxWhereFields:
		c.refusef("must name at most %d fields", maxWhereFields)
	}
	for _, field := range slices.Sorted(maps.Keys(d.Where)) {
		at := c.item(0, field)
		term, err := d.whereTerm(s, field)
		if err != nil {
			at.refusef("%v", err)
			continue
		}
		if len(term.Values) > maxWhereValues {
			at.refusef("must list at most %d values", maxWhereValues)
		}
		if slices.ContainsFunc(term.Values, func(value string) bool { return strings.ContainsAny(value, ",|") }) {
			at.warnf("has a value with a comma or a |, which is matched as one text; for several values, write [a, b]")
		}
		if d.Payments {
			at.messageTerm(term)
		}
	}
}

func (c checker) messageTerm(term scheme.Term) {
	words := messageWords(strings.TrimSuffix(term.Field, "?"))
	for _, pattern := range term.Values {
		if words != nil && !slices.ContainsFunc(words, func(word string) bool { return wildcard.Match(pattern, word) }) {
			c.refusef("has a value that no payment message holds; the values are %s", strings.Join(words, ", "))
			return
		}
	}
	if !term.Waivable {
		c.warnf("differs between the messages of one payment, so the app may get payment.paid and miss a later refund; " +
			"do not keep books from this destination")
	}
}
