package rewrite

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// A dialect is one language's way of writing compact JSON.
type dialect struct {
	// order sorts an object's members. Nil keeps them as received.
	order func(a, b string) int
	// number returns false if the language would change the value.
	number func(literal string) (string, bool)
	// escaped reports which characters beyond the required ones are escaped.
	escaped func(r rune) bool

	emptyObjectAsList bool
	listsAsObjects    bool
}

func sortedDialects() []dialect {
	return []dialect{
		{order: jsSortedOrder, number: jsNumber, escaped: never},
		{order: jsSortedOrder, number: jsNumber, escaped: never, listsAsObjects: true},
		{order: strings.Compare, number: phpNumber, escaped: beyondASCII, emptyObjectAsList: true},
		{order: strings.Compare, number: pythonNumber, escaped: unprintable},
	}
}

// stableDialects has the order of the library fast-json-stable-stringify, and that of an object which is built sorted.
func stableDialects() []dialect {
	return []dialect{
		{order: utf16Order, number: jsNumber, escaped: never},
		{order: jsSortedOrder, number: jsNumber, escaped: never},
	}
}

func phpDialects() []dialect {
	escaped := func(r rune) bool { return r == '/' || r == '\u2028' || r == '\u2029' }
	return []dialect{
		{number: phpNumber, escaped: escaped, emptyObjectAsList: true},
		{number: verbatimNumber, escaped: escaped},
	}
}

func compactDialects() []dialect {
	return []dialect{
		{number: pythonNumber, escaped: unprintable},
		{order: jsOrder, number: jsNumber, escaped: never},
	}
}

func never(rune) bool         { return false }
func beyondASCII(r rune) bool { return r > 0x7f }
func unprintable(r rune) bool { return r >= 0x7f }

func applyJSON(dialects func() []dialect) func([]byte, string) (Result, error) {
	return func(body []byte, field string) (Result, error) {
		root, err := parseObject(body)
		if err != nil {
			return Result{}, err
		}
		var item Item
		if field != "" {
			item.Signature = root.stringMember(field)
			root.remove(field)
		}
		for _, d := range dialects() {
			form, ok := d.write(make([]byte, 0, len(body)), root)
			if ok && !slices.ContainsFunc(item.Forms, func(f []byte) bool { return bytes.Equal(f, form) }) {
				item.Forms = append(item.Forms, form)
			}
		}
		if item.Forms == nil {
			return Result{}, errors.New("the JSON holds a number that the signature cannot cover")
		}
		return Result{Items: []Item{item}, ContentType: JSON}, nil
	}
}

func embedJSON(body []byte, field string, signatures []string) ([]byte, error) {
	root, err := parseObject(body)
	if err != nil {
		return nil, err
	}
	root.set(&node{kind: '"', name: field, text: signatures[0]})
	return root.json(), nil
}

// json writes n with every value as it was.
func (n *node) json() []byte {
	out, _ := dialect{number: verbatimNumber, escaped: never}.write(nil, n)
	return out
}

func (d dialect) write(out []byte, n *node) ([]byte, bool) {
	switch n.kind {
	case '"':
		return d.writeString(out, n.text), true
	case '0':
		text, ok := d.number(n.text)
		return append(out, text...), ok
	case '{', '[':
		return d.writeChildren(out, n)
	default:
		return append(out, n.text...), true
	}
}

func (d dialect) writeChildren(out []byte, n *node) (_ []byte, ok bool) {
	children, brackets := n.children, "[]"
	if n.kind == '{' && (len(children) > 0 || !d.emptyObjectAsList) || d.listsAsObjects {
		brackets = "{}"
	}
	if n.kind == '{' && d.order != nil {
		children = slices.Clone(children)
		slices.SortStableFunc(children, func(a, b *node) int { return d.order(a.name, b.name) })
	}
	out = append(out, brackets[0])
	for i, child := range children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == '{' {
			out = append(d.writeString(out, child.name), ':')
		} else if d.listsAsObjects {
			out = append(d.writeString(out, strconv.Itoa(i)), ':')
		}
		out, ok = d.write(out, child)
		if !ok {
			return nil, false
		}
	}
	return append(out, brackets[1]), true
}

func (d dialect) writeString(out []byte, s string) []byte {
	const short, letters = "\"\\/\b\f\n\r\t", `"\/bfnrt`
	out = append(out, '"')
	for _, r := range s {
		if r >= ' ' && r != '"' && r != '\\' && !d.escaped(r) {
			out = append(out, string(r)...)
		} else if i := strings.IndexRune(short, r); i >= 0 {
			out = append(out, '\\', letters[i])
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return append(out, '"')
}

// jsOrder is the order in which JavaScript lists an object's keys: those that
// look like array indexes first, the others as inserted.
func jsOrder(a, b string) int { return cmp.Compare(arrayIndex(a), arrayIndex(b)) }

func jsSortedOrder(a, b string) int { return cmp.Or(jsOrder(a, b), utf16Order(a, b)) }

func utf16Order(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

// arrayIndex returns name as an array index. For any other name, it returns a value above every index.
func arrayIndex(name string) uint64 {
	if name == "" || name[0] > '9' || name[0] == '0' && len(name) > 1 {
		return math.MaxUint32
	}
	i, err := strconv.ParseUint(name, 10, 32)
	if err != nil {
		return math.MaxUint32
	}
	return i
}
