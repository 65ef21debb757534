package scheme

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A condition holds for the requests in which a field has one of a few values.
// Case is ignored.
type condition struct {
	text   string
	field  field
	values []string
}

// conditionalSyntax matches "tx_urls? when status = new|pending". It does not
// match "a | when | b", which lists three names.
var conditionalSyntax = regexp.MustCompile(`^(.*?[^|\s])\s+when\s+([^|\s].*)$`)

// parseConditionalField reads a field that may end in a condition.
func (s *Scheme) parseConditionalField(text string) (field, error) {
	match := conditionalSyntax.FindStringSubmatch(text)
	if match == nil {
		return s.parseField(text)
	}
	f, err := s.parseField(match[1])
	if err != nil {
		return f, err
	}
	f.text = text
	f.when, err = s.parseCondition(match[2])
	return f, err
}

func (s *Scheme) parseCondition(text string) (*condition, error) {
	name, listed, _ := strings.Cut(text, "=")
	var values []string
	for value := range strings.SplitSeq(listed, "|") {
		values = append(values, strings.TrimSpace(value))
	}
	if slices.Contains(values, "") {
		return nil, errors.New(`a condition needs a field and its values, as in "status = new|pending"`)
	}
	f, err := s.parseField(strings.TrimSpace(name))
	return &condition{text: text, field: f, values: values}, err
}

// meets reports whether the request fulfils a condition. A field that is
// repeated or unreadable fulfils none.
func (p *Proof) meets(c *condition) bool {
	found := p.lookup(c.field)
	if found.unreadable {
		return false
	}
	for _, v := range found.values {
		if slices.ContainsFunc(c.values, func(want string) bool { return strings.EqualFold(want, v.text) }) {
			return true
		}
	}
	return false
}
