package money

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/wildcard"
)

// A field names a value. "a|b" means the first of a and b that is present.
type field []path

// A path is one place where a value may be, or a fixed value.
type path struct {
	// text always starts at the top of the body.
	text  string
	steps []step
	fixed string
}

// A step leads to the member with that name, unless one of its other fields is set.
type step struct {
	name string
	// key holds the member's name, as in totals.{currency}.
	key field
	// list is set for [] and [-1]. A filter, as in [status=captured], is read from each item.
	list, last bool
	filter     condition
}

const fixedPrefix = "fixed:"

var (
	stepSyntax = regexp.MustCompile(`^(?:\.([^\s.\[\]*?{}|=<>!,]+)|\.\{([^{}]+)\}|\[([^\[\]]*)\])`)
	errPath    = errors.New("must be a path such as data.id or transfers[].amount")
)

// A syntax holds what is needed to read the paths of one block.
type syntax struct {
	// under replaces the start of a path that begins with a dot.
	under  string
	signed Coverage
}

// A Coverage says which fields of a body are signed.
type Coverage struct {
	// Only lists the paths that are signed. A path may end in "*". Nil means all.
	Only []string
	// Signature is the field that holds the signature, if the body has it.
	Signature string
}

func (c Coverage) check(path string) error {
	switch {
	case c.Only != nil && !slices.ContainsFunc(c.Only, func(only string) bool { return wildcard.Match(only, path) }):
		return fmt.Errorf("this provider does not sign that field, so anyone could change it; it signs %s",
			strings.Join(c.Only, ", "))
	case path == c.Signature:
		return errors.New("is the signature, which is not signed itself; use another field")
	}
	return nil
}

func (s syntax) parseField(text string) (field, error) {
	var f field
	for text != "" || f == nil {
		end := indexOutside(text, "|")
		if end < 0 {
			end = len(text)
		}
		p, err := s.parsePath(strings.TrimSpace(text[:end]))
		if err != nil {
			return nil, err
		}
		if end == len(text)-1 {
			return nil, errPath
		}
		f, text = append(f, p), text[min(end+1, len(text)):]
	}
	return f, nil
}

// indexOutside is like strings.IndexAny, but skips what is in brackets or braces.
func indexOutside(text, chars string) int {
	depth := 0
	for i, c := range text {
		switch {
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case depth == 0 && strings.ContainsRune(chars, c):
			return i
		}
	}
	return -1
}

func (s syntax) parsePath(text string) (path, error) {
	if value, ok := strings.CutPrefix(text, fixedPrefix); ok && value != "" {
		return path{text: text, fixed: value}, nil
	}
	if strings.HasPrefix(text, "header:") {
		return path{}, errors.New("a payment is read from the body alone; use a field of the body")
	}
	if strings.HasPrefix(text, ".") {
		text = strings.TrimPrefix(s.under+text, ".")
	}
	if text == "" || text[0] == '$' || strings.HasPrefix(text, fixedPrefix) {
		return path{}, errPath
	}
	p, rest := path{text: text}, text
	if text[0] != '[' {
		rest = "." + text
	}
	for rest != "" {
		match := stepSyntax.FindStringSubmatch(rest)
		if match == nil {
			return path{}, errPath
		}
		next, err := s.parseStep(match[1], match[2], match[3])
		if err != nil {
			return path{}, err
		}
		rest = rest[len(match[0]):]
		if before := len(p.steps) - 1; next.last && before >= 0 && p.steps[before].filter != nil {
			p.steps[before].last = true // This is the last item that passes the filter.
			continue
		}
		p.steps = append(p.steps, next)
	}
	return p, s.signed.check(text)
}

func (s syntax) parseStep(name, key, inBrackets string) (next step, err error) {
	switch {
	case name != "":
		next.name = name
	case key != "":
		next.key, err = s.parseField(key)
	case inBrackets == "" || inBrackets == "-1":
		next.list, next.last = true, inBrackets == "-1"
	case !strings.ContainsAny(inBrackets, operators):
		err = errors.New("after a list, write [] for every item, [-1] for the last, or a filter such as [status=paid]")
	default:
		var terms []term
		terms, err = syntax{}.parseTerms(inBrackets)
		next.list, next.filter = true, condition{terms}
	}
	return next, err
}

// A scope is what paths are read from. In a batch, the list counts as having only the current item.
type scope struct {
	Document
	list, item *node
}

// find returns the values at the first of a field's paths that has one. An item that lacks the value gives a nil.
func (s scope) find(f field) []*node {
	for _, p := range f {
		if p.fixed != "" {
			return []*node{new(textNode(p.fixed))}
		}
		found := s.walk(nil, s.root, p.steps, s.item == nil)
		if slices.ContainsFunc(found, func(n *node) bool { return !n.isEmpty() }) {
			return found
		}
	}
	return nil
}

// walk appends the values at the end of the steps. Each item of a batch would read a list outside the batch again, so
// such a list is unreadable unless readsLists is set.
func (s scope) walk(found []*node, n *node, steps []step, readsLists bool) []*node {
	for i, next := range steps {
		switch {
		case n == nil || n.isUnreadable():
			return append(found, n)
		case next.key != nil:
			n = n.member(s.single(next.key))
		case !next.list:
			n = n.member(next.name)
		case n == s.list && !s.passes(s.item, next):
			return found
		case n == s.list:
			n, readsLists = s.item, true
		case !readsLists:
			return append(found, unreadable())
		default:
			return s.walkItems(found, n, next, steps[i+1:])
		}
	}
	return append(found, n)
}

func (s scope) walkItems(found []*node, list *node, at step, rest []step) []*node {
	var last *node
	seen := 0
	for item := range list.items() {
		seen++
		switch {
		case at.last && s.passes(item, at):
			last = item
		case at.last:
		case seen > maxChildren || len(found) >= maxChildren:
			return append(found, unreadable())
		case s.passes(item, at):
			found = s.walk(found, item, rest, true)
		}
	}
	if last != nil {
		return s.walk(found, last, rest, true)
	}
	return found
}

func (scope) passes(item *node, at step) bool {
	return at.filter == nil || scope{Document: Document{root: item}}.meets(at.filter)
}

// single returns a field's one value. It returns "" if the field is unreadable, or has several different values.
func (s scope) single(f field) (text string) {
	for _, n := range s.find(f) {
		next, ok := n.scalar()
		if !ok || text != "" && next != "" && next != text {
			return ""
		}
		if next != "" {
			text = next
		}
	}
	return text
}
