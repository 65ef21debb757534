package scheme

import (
	"bytes"
	"errors"
	"io"
	"net/url"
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

// A finding is all that one path holds in one body.
type finding struct {
	values []value
	// unreadable is set if the path is repeated, or holds no scalar.
	unreadable bool
}

// usable reports whether the finding can name something.
func (f finding) usable() bool {
	return !f.unreadable && len(f.values) > 0 && !slices.ContainsFunc(f.values, func(v value) bool { return v.absent() || v.text == "" })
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
	// slot is where a value found here goes, or -1; below lists the slots of
	// this node and all under it.
	slot  int
	below []int
}

func newTrie() *trie { return &trie{children: map[string]*trie{}, slot: -1} }

func newFieldReader(fields []field) *fieldReader {
	r := &fieldReader{root: newTrie(), slots: map[string]int{}}
	r.decoders.New = func() any { return new(decoder) }
	for _, f := range fields {
		for _, p := range f.paths {
			if _, known := r.slots[p.text]; known || p.header.set() {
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

// read returns a finding for each slot. The document chooses its parser:
// Content-Type is not signed, and must not change an event's identity.
func (r *fieldReader) read(document []byte) []finding {
	found := make([]finding, len(r.slots))
	start := bytes.TrimLeft(document, " \t\r\n")
	var err error
	switch {
	case len(r.slots) == 0 || len(start) == 0:
	case start[0] == '{' || start[0] == '[':
		err = r.readJSON(document, r.root, found)
	default:
		err = r.readForm(document, found)
	}
	if err != nil {
		for i := range found {
			found[i] = finding{unreadable: true}
		}
	}
	return found
}

func (r *fieldReader) readForm(document []byte, found []finding) error {
	// In a form, quotes and braces are escaped. Text that has them bare is
	// something else, and an "&id=" inside it is not a field.
	if bytes.ContainsAny(document, "\"{<") {
		return errors.New("not a form")
	}
	form, err := url.ParseQuery(string(document))
	for name, slot := range r.slots {
		if texts := form[name]; len(texts) > 0 {
			found[slot] = finding{values: []value{{kind: '"', text: texts[0]}}, unreadable: len(texts) > 1}
		}
	}
	return err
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
	// A flaw in a part that we do not read is no reason to lose the event's
	// id. Repeats and bad text on our own paths are caught as we walk.
	d.input = *bytes.NewBuffer(document)
	d.Reset(&d.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err := r.walkChildren(d, node, found); err != nil {
		return err
	}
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
		// Mending bad text would make different ids equal.
		raw, err = jsontext.AppendUnquote(nil, raw)
		readable = err == nil
	}
	if node.slot >= 0 && readable {
		found[node.slot].values = append(found[node.slot].values, value{kind: kind, text: string(raw)})
	} else if node.slot >= 0 {
		found[node.slot].unreadable = true
	}
	// A path may go on into a string that holds JSON, as Binance Pay's data does.
	if len(node.children) > 0 && len(raw) > 0 && (raw[0] == '{' || raw[0] == '[') && r.readJSON(raw, node, found) != nil {
		node.spoil(found)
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
			// Parsers disagree on which of the two counts.
			child.spoil(found)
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
			each.spoil(found)
		} else if each != nil {
			r.walkItem(raw, each, found)
		}
	}
	if item != nil {
		r.walkItem(item, last, found)
	}
	return nil
}

// walkItem marks the paths that an item lacks, so that [{id}, {}] is not
// mistaken for [{id}].
func (r *fieldReader) walkItem(item []byte, node *trie, found []finding) {
	before := make([]int, len(node.below))
	for i, slot := range node.below {
		before[i] = len(found[slot].values)
	}
	var d decoder
	d.Reset(bytes.NewBuffer(item), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if r.walk(&d, node, found) != nil {
		node.spoil(found)
	}
	for i, slot := range node.below {
		if len(found[slot].values) == before[i] {
			found[slot].values = append(found[slot].values, value{})
		}
	}
}

func (t *trie) spoil(found []finding) {
	for _, slot := range t.below {
		found[slot].unreadable = true
	}
}
