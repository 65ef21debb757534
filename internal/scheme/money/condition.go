package money

import (
	"errors"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/yamlread"
)

// A condition holds if all the terms of one of its lines hold.
type condition [][]term

// A term tests one field. If the field is in a list, one matching item is enough.
type term struct {
	field field
	// operator is a sign such as "=", or one of opPresent and opAbsent.
	operator string
	// words are for = and !=. Other is what a number is compared with.
	words []string
	other field
}

const (
	operators = "=!<>"
	opPresent = ""
	opAbsent  = "no"
)

var errCondition = errors.New(`must be a condition such as "status = new|pending", "amount > 0", "txid" or "no txid"`)

func (s syntax) readCondition(v yamlread.Value) (c condition) {
	if v.Blank() {
		v.Errorf("%v", errCondition)
	}
	for _, line := range v.List() {
		terms, err := s.parseTerms(line.Word(""))
		if err != nil {
			line.Errorf("%v", err)
		}
		c = append(c, terms)
	}
	return c
}

func (s syntax) parseTerms(text string) (terms []term, err error) {
	for part := range strings.SplitSeq(text, " and ") {
		t, err := s.parseTerm(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func (s syntax) parseTerm(text string) (t term, err error) {
	name, operand := text, ""
	if at := indexOutside(text, operators); at >= 0 {
		operand = strings.TrimLeft(text[at:], operators)
		name, t.operator = text[:at], text[at:len(text)-len(operand)]
	} else if rest, ok := strings.CutPrefix(text, opAbsent+" "); ok {
		name, t.operator = rest, opAbsent
	}
	t.field, err = s.parseField(strings.TrimSpace(name))
	if errors.Is(err, errPath) {
		return t, errCondition
	} else if err != nil {
		return t, err
	}

	operand = strings.TrimSpace(operand)
	switch t.operator {
	case opPresent, opAbsent:
	case "=", "!=":
		for word := range strings.SplitSeq(operand, "|") {
			t.words = append(t.words, strings.ToLower(strings.TrimSpace(word)))
		}
		if slices.Contains(t.words, "") || strings.ContainsAny(operand, "=<>") {
			return t, errCondition
		}
	case "<", "<=", ">", ">=":
		if _, isNumber := parseSigned(operand); isNumber {
			operand = fixedPrefix + operand
		}
		t.other, err = s.parseField(operand)
	default:
		return t, errCondition
	}
	return t, err
}

func (s scope) meets(c condition) bool {
	return slices.ContainsFunc(c, func(terms []term) bool {
		return !slices.ContainsFunc(terms, func(t term) bool { return !s.holds(t) })
	})
}

// allows is like meets, but an absent condition holds.
func (s scope) allows(c condition) bool { return c == nil || s.meets(c) }

// holds is false for an unreadable field, whatever the operator is.
func (s scope) holds(t term) bool {
	found := s.find(t.field)
	if slices.ContainsFunc(found, (*node).isUnreadable) {
		return false
	}
	switch t.operator {
	case opPresent:
		return found != nil
	case opAbsent:
		return found == nil
	case "=":
		return slices.ContainsFunc(found, t.lists)
	case "!=":
		return !slices.ContainsFunc(found, t.lists)
	}
	limit, ok := parseSigned(s.single(t.other))
	return ok && slices.ContainsFunc(found, func(n *node) bool {
		text, _ := n.scalar()
		number, ok := parseSigned(text)
		sign := [...]string{"<", "=", ">"}[number.Cmp(limit)+1]
		return ok && strings.Contains(t.operator, sign)
	})
}

func (t term) lists(n *node) bool {
	text, _ := n.scalar()
	text = strings.ToLower(text[:min(len(text), payment.MaxText)])
	return text != "" && slices.ContainsFunc(t.words, func(word string) bool { return matches(word, text) })
}

func parseSigned(text string) (number decimal.Decimal, ok bool) {
	digits, negative := strings.CutPrefix(text, "-")
	number, err := payment.ParseDecimal(digits)
	if negative {
		number = number.Neg()
	}
	return number, err == nil
}
