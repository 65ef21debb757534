package scheme

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A condition is true for a request in which a field has one of the listed values. Case is ignored.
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

// meets reports whether the request meets a condition. A repeated or unreadable field meets no condition.
func (p *Proof) meets(c *condition) bool {
	found := p.lookup(c.field)
	matches := func(v value) bool { return containsFold(c.values, v.text) }
	return !found.unreadable && slices.ContainsFunc(found.values, matches)
}

func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, text) })
}
