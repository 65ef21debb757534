package scheme

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// These limits keep a summary small, whatever the size of the body.
const (
	// maxPaths is the most paths that a summary tracks. With more, a difference is still found but is named "body".
	maxPaths = 10_000
	// maxPathBytes is the length at which a path is truncated.
	maxPathBytes = 100
	// maxSummaryDepth is the depth from which values are compared as written.
	maxSummaryDepth = 64
)

// A summary is a digest of a document's fields, without the fields listed in varies.
//
// Each value is hashed together with its exact place. The hashes are added, so the order of members does not matter.
type summary struct {
	digest [sha256.Size]byte
	total  hashSum
	// byPath is nil if the document cannot be parsed, or has too many paths.
	byPath map[string]hashSum
}

// A hashSum is a sum of SHA-256 hashes, modulo 2^256.
type hashSum [4]uint64

func (s hashSum) plus(hash [sha256.Size]byte) hashSum {
	var carry uint64
	for i := range s {
		s[i], carry = bits.Add64(s[i], binary.LittleEndian.Uint64(hash[8*i:]), carry)
	}
	return s
}

// A place is where a value is in a document.
type place struct {
	// hash covers every name and index from the root to this place.
	hash [sha256.Size]byte
	// path is the place in the scheme language's syntax. It may be truncated.
	path   string
	depth  int
	varies varying
}

// Each text is hashed with a tag, so that different kinds of text never collide. A decoded value uses its JSON kind.
const (
	tagMember    = 'm'
	tagItem      = 'i'
	tagEmbedded  = 'e'
	tagAsWritten = 'w'
)

func (p place) hashWith(tag byte, text []byte) [sha256.Size]byte {
	var buffer [128]byte
	message := append(buffer[:0], p.hash[:]...)
	message = append(message, tag)
	return sha256.Sum256(append(message, text...))
}

func (p place) member(tag byte, name []byte) place {
	step := string(name[:min(len(name), maxPathBytes)])
	if p.path != "" {
		step = "." + step
	}
	next := p.step(p.hashWith(tagMember, append([]byte{tag}, name...)), step)
	if string(name) != stepEach {
		next.varies = p.varies.below(string(name))
	}
	return next
}

func (p place) item(index int) place {
	next := p.step(p.hashWith(tagItem, strconv.AppendInt(nil, int64(index), 10)), stepEach)
	next.varies = p.varies.below(stepEach)
	return next
}

func (p place) step(hash [sha256.Size]byte, step string) place {
	path := p.path + step
	return place{hash: hash, path: path[:min(len(path), maxPathBytes)], depth: p.depth + 1}
}

// summarise cannot fail. If the document cannot be parsed, the summary is a digest of its bytes.
func summarise(document []byte, varies []path) *summary {
	s := &summary{byPath: map[string]hashSum{}}
	var parsed bool
	if unmarked := bytes.TrimPrefix(document, []byte(byteOrderMark)); startsAsJSON(unmarked) {
		parsed = s.addJSON(unmarked, place{varies: newVarying(varies)}) == nil
	} else if mayBeForm(document) {
		parsed = s.addForm(string(document), varies)
	}
	if !parsed {
		digest := sha256.Sum256(document)
		return &summary{digest: sha256.Sum256(append([]byte("bytes"), digest[:]...))}
	}
	text := []byte("fields")
	for _, word := range s.total {
		text = binary.LittleEndian.AppendUint64(text, word)
	}
	s.digest = sha256.Sum256(text)
	return s
}

func (s *summary) add(at place, tag byte, text []byte) {
	hash := at.hashWith(tag, text)
	s.total = s.total.plus(hash)
	if s.byPath == nil {
		return
	}
	s.byPath[at.path] = s.byPath[at.path].plus(hash)
	if len(s.byPath) > maxPaths {
		s.byPath = nil
	}
}

// addForm adds a form's fields, and reports whether the text is a form. Without the check for "=", any plain text would
// count as a form, and its words would be shown as field names.
func (s *summary) addForm(form string, varies []path) bool {
	repeats := map[string]int{}
	for f := range formFields(form) {
		if !strings.Contains(f.raw, "=") || len(repeats) > maxFormFields {
			return false
		}
		if slices.ContainsFunc(varies, func(p path) bool { return p.covers(f.name) }) {
			continue
		}
		// The order of the values under one name counts.
		at := place{}.member('"', []byte(f.name))
		at.hash = at.item(repeats[f.name]).hash
		repeats[f.name]++
		if f.flawed {
			s.add(at, tagAsWritten, []byte(f.raw))
		} else {
			s.add(at, '"', []byte(f.text))
		}
	}
	return true
}

// addJSON fails on a repeated name, because parsers disagree on which value counts.
func (s *summary) addJSON(document []byte, at place) error {
	d := jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowInvalidUTF8(true))
	if err := s.addValue(d, at); err != nil {
		return err
	}
	return expectEnd(d)
}

func (s *summary) addValue(d *jsontext.Decoder, at place) error {
	if at.varies.here() {
		return d.SkipValue()
	}
	kind := d.PeekKind()
	if (kind == '{' || kind == '[') && at.depth < maxSummaryDepth {
		return s.addContainer(d, kind, at)
	}
	raw, err := d.ReadValue()
	if err != nil {
		return err
	}
	if kind != '"' {
		s.add(at, byte(kind), raw)
		return nil
	}
	tag, text := decodeString(raw)
	// A path may continue inside a string that holds JSON, such as Binance Pay's data field.
	if tag == '"' && at.depth < maxSummaryDepth && startsAsJSON(text) && jsontext.Value(text).IsValid() {
		at.hash = at.hashWith(tagEmbedded, nil)
		return s.addJSON(text, at)
	}
	s.add(at, tag, text)
	return nil
}

func (s *summary) addContainer(d *jsontext.Decoder, kind jsontext.Kind, at place) error {
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	before := s.total
	for index := 0; d.PeekKind() != '}' && d.PeekKind() != ']'; index++ {
		var child place
		if kind == '[' {
			child = at.item(index)
		} else {
			name, err := d.ReadValue()
			if err != nil {
				return err
			}
			child = at.member(decodeString(name))
		}
		if err := s.addValue(d, child); err != nil {
			return err
		}
	}
	// An empty object or list counts as a value, unless it holds only fields that vary. An example is a "retry" object
	// that the first callback lacks. A list's item always counts, so that a longer list is a difference.
	onlyHoldsVarying := at.varies != nil && !strings.HasSuffix(at.path, stepEach)
	if s.total == before && !onlyHoldsVarying {
		s.add(at, byte(kind), nil)
	}
	_, err := d.ReadToken()
	return err
}

// decodeString leaves a string with invalid text as written. Replacing that text would make different strings equal.
func decodeString(quoted []byte) (tag byte, text []byte) {
	text, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return tagAsWritten, quoted
	}
	return '"', text
}

// printableName makes a path safe to log and to store as text.
func printableName(path string) string {
	if path == "" {
		return wholeBody
	}
	return strings.Map(func(r rune) rune {
		if r == unicode.ReplacementChar || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, path)
}
