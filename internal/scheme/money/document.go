package money

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// maxChildren bounds the members of one object, and the values that are read from one list. A batch has no such limit,
// because its items are read one at a time.
const maxChildren = 10_000

// kindUnreadable marks a value on which parsers disagree, such as that of a repeated name.
const kindUnreadable jsontext.Kind = '!'

// A node is a value in a body. Its members are parsed when they are first needed. A nil *node is an absent value.
type node struct {
	kind jsontext.Kind
	// raw is the value's JSON. A form's field has only text.
	raw     []byte
	text    string
	decoded bool

	opened  bool
	members []member // sorted by name
	// embedded is the JSON that a string holds.
	embedded *node
}

type member struct {
	name []byte
	node
}

func unreadable() *node { return &node{kind: kindUnreadable} }

func textNode(text string) node { return node{kind: '"', text: text, decoded: true} }

// A Document is a signed body. It is not safe for concurrent use.
type Document struct {
	root *node
	// SignsDoubles is set if the signature covers a number's value as a double, and not the way it is written.
	SignsDoubles bool
}

// JSON returns the document of a JSON body.
func JSON(body []byte) Document { return Document{root: parseJSON(body)} }

// A FormField is one name and value of a form.
type FormField struct {
	Name, Text string
	// Flawed is set if parsers disagree on the field.
	Flawed bool
}

// Form returns the document of a form.
func Form(fields iter.Seq[FormField]) Document {
	root := &node{kind: '{', opened: true}
	for f := range fields {
		if len(root.members) == maxChildren {
			return Document{root: unreadable()}
		}
		m := member{[]byte(f.Name), textNode(f.Text)}
		if f.Flawed {
			m.kind = kindUnreadable
		}
		root.members = append(root.members, m)
	}
	root.sortMembers()
	return Document{root: root}
}

func parseJSON(text []byte) *node {
	n := &node{kind: jsontext.Value(text).Kind(), raw: text}
	if n.kind == '[' && !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return unreadable()
	}
	return n
}

// A decoder reads the values inside one object or list.
type decoder struct {
	jsontext.Decoder
	input bytes.Buffer
	raw   []byte
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// enter returns a decoder that has read the opening bracket. Release it after use.
func enter(raw []byte) *decoder {
	d, _ := decoders.Get().(*decoder)
	d.raw, d.input = raw, *bytes.NewBuffer(raw)
	// A fault in a field that nobody reads must not hide the other fields.
	d.Reset(&d.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, _ = d.ReadToken() // The caller has seen the bracket.
	return d
}

func (d *decoder) release() {
	// The pool must not keep a body alive.
	d.raw, d.input = nil, bytes.Buffer{}
	d.Reset(&d.input)
	decoders.Put(d)
}

// next returns false at the closing bracket, and at an error.
func (d *decoder) next() (node, bool) {
	if kind := d.PeekKind(); kind == '}' || kind == ']' {
		return node{}, false
	}
	value, err := d.ReadValue()
	if err != nil {
		return node{}, false
	}
	end := int(d.InputOffset())
	return node{kind: value.Kind(), raw: d.raw[end-len(value) : end]}, true
}

// endsObject reports whether only the closing brace is left.
func (d *decoder) endsObject() bool {
	if token, err := d.ReadToken(); err != nil || token.Kind() != '}' {
		return false
	}
	_, err := d.ReadToken()
	return errors.Is(err, io.EOF)
}

func (n *node) readMembers() {
	n.opened = true
	d := enter(n.raw)
	defer d.release()
	n.members = make([]member, 0, 8)
	for name, ok := d.next(); ok && len(n.members) <= maxChildren; name, ok = d.next() {
		value, ok := d.next()
		if !ok {
			n.kind = kindUnreadable
			return
		}
		unquoted := name.raw[1 : len(name.raw)-1]
		if bytes.IndexByte(unquoted, '\\') >= 0 {
			unquoted, _ = jsontext.AppendUnquote(nil, name.raw)
		}
		n.members = append(n.members, member{unquoted, value})
	}
	if len(n.members) > maxChildren || !d.endsObject() {
		n.kind = kindUnreadable
	}
	n.sortMembers()
}

func (n *node) sortMembers() {
	slices.SortFunc(n.members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	for i := 1; i < len(n.members); i++ {
		if bytes.Equal(n.members[i-1].name, n.members[i].name) {
			n.members[i-1].kind, n.members[i].kind = kindUnreadable, kindUnreadable
		}
	}
}

// content returns the JSON inside a string, such as Binance Pay's data field. It returns any other node as it is.
func (n *node) content() *node {
	if n == nil || n.kind != '"' {
		return n
	}
	if n.embedded == nil {
		n.embedded = n
		if text, _ := n.scalar(); text != "" && (text[0] == '{' || text[0] == '[') {
			n.embedded = parseJSON([]byte(text))
		}
	}
	return n.embedded
}

func (n *node) member(name string) *node {
	n = n.content()
	if n != nil && n.kind == '{' && !n.opened {
		n.readMembers()
	}
	switch {
	case n.isUnreadable():
		return n
	case n == nil:
		return nil
	}
	i, found := slices.BinarySearchFunc(n.members, []byte(name), func(m member, name []byte) int {
		return bytes.Compare(m.name, name)
	})
	if !found {
		return nil
	}
	return &n.members[i].node
}

// items yields the items of a list. A scalar is a list of one.
func (n *node) items() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		switch n = n.content(); {
		case n.isEmpty():
		case n.kind == '{':
			yield(unreadable())
		case n.kind != '[':
			yield(n)
		default:
			d := enter(n.raw)
			defer d.release()
			for {
				item, ok := d.next()
				if !ok || !yield(&item) {
					return
				}
			}
		}
	}
}

func (n *node) isUnreadable() bool { return n != nil && n.kind == kindUnreadable }

// isEmpty reports whether the value is absent, null, "", {} or [].
func (n *node) isEmpty() bool {
	switch {
	case n == nil || n.kind == 'n':
		return true
	case n.kind == '"' && n.raw == nil:
		return n.text == ""
	case n.kind == '"':
		return len(n.raw) == len(`""`)
	case n.kind == '{' || n.kind == '[':
		rest := bytes.TrimLeft(n.raw[min(1, len(n.raw)):], " \t\r\n")
		return len(rest) == 1
	}
	return false
}

// scalar returns a string's text, or a number or a boolean as it is written. An empty value has the text "".
func (n *node) scalar() (text string, ok bool) {
	switch {
	case n.isEmpty():
		return "", true
	case n.kind == '{' || n.kind == '[' || n.kind == kindUnreadable:
		return "", false
	case n.decoded:
		return n.text, true
	case n.kind != '"':
		n.text, n.decoded = string(n.raw), true
		return n.text, true
	}
	unquoted, err := jsontext.AppendUnquote(nil, n.raw)
	if err != nil {
		// Replacing invalid text would make different ids equal.
		n.kind = kindUnreadable
		return "", false
	}
	n.text, n.decoded = string(unquoted), true
	return n.text, true
}
