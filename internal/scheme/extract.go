package scheme

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A value is a scalar as the sender wrote it. A number stays text.
type value struct {
	// kind is 0 where an item of a list lacks the field.
	kind jsontext.Kind
	text string
}

func (v value) absent() bool { return v.kind == 0 || v.kind == 'n' }

func (v value) empty() bool { return v.absent() || v.text == "" }

// A finding holds the values found at one path in one body.
type finding struct {
	values []value
	// unreadable is set if the path is repeated, or holds no scalar.
	unreadable bool
}

// usable reports whether the finding can serve as an id: it has values, and none is empty.
func (f finding) usable() bool {
	return !f.unreadable && len(f.values) > 0 && !slices.ContainsFunc(f.values, value.empty)
}

// A fieldReader reads all the paths that a verifier needs in one pass.
type fieldReader struct {
	root  *trie
	slots map[string]int
	// decoders holds *decoder.
	decoders sync.Pool
}

type trie struct {
	children map[string]*trie
	// slot is the index of this node's finding, or -1. below lists the slots of this node and its descendants.
	slot  int
	below []int
}

func newTrie() *trie { return &trie{children: map[string]*trie{}, slot: -1} }

func newFieldReader(fields []field) *fieldReader {
	r := &fieldReader{root: newTrie(), slots: map[string]int{}}
	r.decoders.New = func() any { return new(decoder) }
	for _, f := range fields {
		for _, p := range f.paths {
			if _, known := r.slots[p.text]; known || !p.inBody() {
				continue
			}
			slot, node := len(r.slots), r.root
			r.slots[p.text] = slot
			for _, step := range p.steps {
				if node.children[step] == nil {
					node.children[step] = newTrie()
				}
				node = node.children[step]
				node.below = append(node.below, slot)
			}
			node.slot = slot
		}
	}
	return r
}

// byteOrderMark is what some Windows programs put before UTF-8 text.
const byteOrderMark = "\uFEFF"

// startsAsJSON reports whether text begins as a JSON object or list does.
func startsAsJSON(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && (text[0] == '{' || text[0] == '[')
}

// read returns a finding for each slot. The parser is chosen from the document itself, because Content-Type is not
// signed and must not change an event's identity.
//
// A document is flawed if a strict parser would reject it but its fields can still be read. There are two cases: JSON
// after a byte order mark, and a form with a malformed field.
func (r *fieldReader) read(document []byte) (found []finding, flawed bool) {
	found = make([]finding, len(r.slots))
	if len(r.slots) == 0 {
		return found, false
	}
	var err error
	switch unmarked := bytes.TrimPrefix(document, []byte(byteOrderMark)); {
	case startsAsJSON(document):
		err = r.readJSON(document, r.root, found)
	case mayBeForm(document):
		flawed = r.readForm(string(document), found)
	case startsAsJSON(unmarked):
		flawed, err = true, r.readJSON(unmarked, r.root, found)
	default:
		return r.unreadable(), false
	}
	if err != nil {
		return r.unreadable(), false
	}
	return found, flawed
}

// unreadable returns the findings of a document that cannot be parsed.
func (r *fieldReader) unreadable() []finding {
	return slices.Repeat([]finding{{unreadable: true}}, len(r.slots))
}

type decoder struct {
	jsontext.Decoder
	input bytes.Buffer
}

func (r *fieldReader) readJSON(document []byte, node *trie, found []finding) error {
	d, _ := r.decoders.Get().(*decoder)
	defer func() {
		// The pool must not keep a body alive.
		d.input = bytes.Buffer{}
		d.Reset(&d.input)
		r.decoders.Put(d)
	}()
	// An error in a field that we do not read must not cost the event its id. The walk itself detects repeated names
	// and invalid text in the fields that we do read.
	d.input = *bytes.NewBuffer(document)
	d.Reset(&d.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err := r.walkChildren(d, node, found); err != nil {
		return err
	}
	return expectEnd(&d.Decoder)
}

func expectEnd(d *jsontext.Decoder) error {
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the JSON value")
	}
	return nil
}

func (r *fieldReader) walk(d *decoder, node *trie, found []finding) error {
	kind, whole := d.PeekKind(), node.children[stepWhole]
	if node.slot < 0 && whole == nil && kind != '"' {
		return r.walkChildren(d, node, found)
	}
	raw, err := d.ReadValue()
	if err != nil {
		return err
	}
	if whole != nil {
		found[whole.slot].values = append(found[whole.slot].values, value{kind: kind, text: string(raw)})
	}
	readable := kind != '{' && kind != '['
	if kind == '"' {
		// Replacing invalid text would make different ids equal.
		raw, err = jsontext.AppendUnquote(nil, raw)
		readable = err == nil
	}
	if node.slot >= 0 && readable {
		found[node.slot].values = append(found[node.slot].values, value{kind: kind, text: string(raw)})
	} else if node.slot >= 0 {
		found[node.slot].unreadable = true
	}
	// A path may continue inside a string that holds JSON, such as Binance Pay's data field.
	nested := len(node.children) > 0 && len(raw) > 0 && (raw[0] == '{' || raw[0] == '[')
	if nested && r.readJSON(raw, node, found) != nil {
		node.markUnreadable(found)
	}
	return nil
}

func (r *fieldReader) walkChildren(d *decoder, node *trie, found []finding) error {
	kind := d.PeekKind()
	if kind != '{' && kind != '[' {
		return d.SkipValue()
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	var err error
	if kind == '{' {
		err = r.walkMembers(d, node, found)
	} else {
		err = r.walkItems(d, node, found)
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

func (r *fieldReader) walkMembers(d *decoder, node *trie, found []finding) error {
	seen := make([]*trie, 0, 8)
	var buffer [64]byte
	for d.PeekKind() != '}' {
		quoted, err := d.ReadValue()
		if err != nil {
			return err
		}
		name, _ := jsontext.AppendUnquote(buffer[:0], quoted)
		switch child := node.children[string(name)]; {
		case child == nil || string(name) == stepEach || string(name) == stepLast || string(name) == stepWhole:
			err = d.SkipValue()
		case slices.Contains(seen, child):
			// The name is repeated, and parsers disagree on which value counts.
			child.markUnreadable(found)
			err = d.SkipValue()
		default:
			seen = append(seen, child)
			err = r.walk(d, child, found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maxItems bounds the values kept from one list.
const maxItems = 10_000

func (r *fieldReader) walkItems(d *decoder, node *trie, found []finding) error {
	each, last := node.children[stepEach], node.children[stepLast]
	var item []byte
	for n := 1; d.PeekKind() != ']'; n++ {
		raw, err := d.ReadValue()
		if err != nil {
			return err
		}
		if last != nil {
			item = append(item[:0], raw...)
		}
		if each != nil && n > maxItems {
			each.markUnreadable(found)
		} else if each != nil {
			r.walkItem(raw, each, found)
		}
	}
	if item != nil {
		r.walkItem(item, last, found)
	}
	return nil
}

// walkItem marks the paths that an item lacks, so that [{id}, {}] is not mistaken for [{id}].
func (r *fieldReader) walkItem(item []byte, node *trie, found []finding) {
	before := make([]int, len(node.below))
	for i, slot := range node.below {
		before[i] = len(found[slot].values)
	}
	var d decoder
	d.Reset(bytes.NewBuffer(item), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if r.walk(&d, node, found) != nil {
		node.markUnreadable(found)
	}
	for i, slot := range node.below {
		if len(found[slot].values) == before[i] {
			found[slot].values = append(found[slot].values, value{})
		}
	}
}

func (t *trie) markUnreadable(found []finding) {
	for _, slot := range t.below {
		found[slot].unreadable = true
	}
}
