package yamlread

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"
)

// A Value is one place in a document. It may be absent. The methods of an absent value return their defaults, and its
// problems point at the parent's line.
type Value struct {
	doc  *Document
	node *yaml.Node
	line int
	path string
}

// Present reports whether the value was written, even with nothing after it.
func (v Value) Present() bool { return v.node != nil }

// Blank reports whether the value's name was written with nothing after it.
func (v Value) Blank() bool { return v.node != nil && isNull(v.node) }

// Is reports whether the value is that word, in any letter case. It never records an error.
func (v Value) Is(word string) bool {
	return v.node != nil && v.node.Kind == yaml.ScalarNode && strings.EqualFold(v.node.Value, word)
}

// Errorf records an error. Only the first error for each value is kept, because later errors result from the first.
func (v Value) Errorf(format string, args ...any) {
	if !slices.ContainsFunc(v.doc.errors, func(p Problem) bool { return p.Path == v.path && p.Line == v.line }) {
		v.doc.errors = append(v.doc.errors, v.problem(format, args...))
	}
}

// Warnf records a warning.
func (v Value) Warnf(format string, args ...any) {
	v.doc.warnings = append(v.doc.warnings, v.problem(format, args...))
}

// Failed reports whether an error is recorded for the value or anything in it.
func (v Value) Failed() bool { return slices.ContainsFunc(v.doc.errors, v.holds) }

// holds reports whether a problem is about the value or anything in it.
func (v Value) holds(p Problem) bool {
	rest, ok := strings.CutPrefix(p.Path, v.path)
	return ok && (v.path == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

func (v Value) problem(format string, args ...any) Problem {
	return Problem{File: v.doc.file, Line: v.line, Path: v.path, Text: fmt.Sprintf(format, args...)}
}

func (v Value) child(name string, node *yaml.Node, line int) Value {
	if v.path != "" && !strings.HasPrefix(name, "[") {
		name = "." + name
	}
	return Value{doc: v.doc, node: resolve(node), line: line, path: v.path + name}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// List returns the items of a list. Any other value is a list of one.
func (v Value) List() []Value {
	if v.node == nil || isNull(v.node) {
		return nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return []Value{v}
	}
	items := make([]Value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child("["+strconv.Itoa(i)+"]", n, n.Line)
	}
	return items
}

// IsMap reports whether the value is a set of named fields.
func (v Value) IsMap() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// An Entry is one member of a map whose names the user chooses.
type Entry struct {
	Name string
	Value
}

// Unnamed returns a member of v under a path that hides its name, which may be part of a secret.
func (v Value) Unnamed(e Entry) Value { return v.child("?", e.node, e.line) }

// Entries returns a map's members in the order written.
func (v Value) Entries() []Entry {
	if v.node == nil || isNull(v.node) {
		return nil
	}
	if !v.IsMap() {
		v.Errorf(`must be a set of "name: value" lines`)
		return nil
	}
	return v.collect(nil, v.node, 0)
}

// maxMergeDepth stops the recursion when a map merges itself.
const maxMergeDepth = 4

func (v Value) collect(entries []Entry, node *yaml.Node, depth int) []Entry {
	var merged []*yaml.Node
	inherited := len(entries)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		child := v.child(printable(key.Value), value, key.Line)
		earlier := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == key.Value })
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case earlier >= inherited:
			child.Errorf("is already set on line %d; keep one", entries[earlier].line)
		case earlier < 0:
			entries = append(entries, Entry{key.Value, child})
		}
	}
	for _, m := range merged {
		m = resolve(m)
		if m.Kind != yaml.MappingNode || depth == maxMergeDepth {
			v.Errorf("<< must refer to another map")
			continue
		}
		entries = v.collect(entries, m, depth+1)
	}
	return entries
}

func printable(name string) string {
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}

// An Object is a map with a fixed set of field names.
type Object struct {
	Value
	entries []Entry
}

var fieldName = regexp.MustCompile(`^[A-Za-z][A-Za-z_-]{0,31}$`)

// Object reads a map and reports each field that is not among known.
func (v Value) Object(known ...string) Object {
	o := Object{Value: v, entries: v.Entries()}
	for _, e := range o.entries {
		if slices.Contains(known, e.Name) {
			continue
		}
		// A missing space or quote can turn part of a secret into a field name. Show only what is clearly a name.
		anonymous := v.Unnamed(e)
		before, _, glued := strings.Cut(e.Name, ":")
		switch guess := Closest(e.Name, known); {
		case glued && slices.Contains(known, before):
			anonymous.Errorf("put a space after %q", before+":")
		case guess != "":
			e.Errorf("unknown field; did you mean %q?", guess)
		case fieldName.MatchString(e.Name) && !isNull(e.node):
			e.Errorf("unknown field; the fields here are %s", strings.Join(known, ", "))
		default:
			anonymous.Errorf("unknown field; quote values that hold a comma; the fields here are %s",
				strings.Join(known, ", "))
		}
	}
	return o
}

// Get returns a field, present or not.
func (o Object) Get(name string) Value {
	for _, e := range o.entries {
		if e.Name == name {
			return e.Value
		}
	}
	return o.child(name, nil, o.line)
}

// Require returns a field. If the field is absent, it records an error with the given advice.
func (o Object) Require(name, advice string) Value {
	field := o.Get(name)
	if !field.Present() && (o.node == nil || isNull(o.node) || o.IsMap()) {
		field.Errorf("is missing; %s", advice)
	}
	return field
}

// Closest returns the option that word most likely misspells, or "".
func Closest(word string, options []string) string {
	best, bestDistance := "", min(len(word)/3, 2)+1
	for _, option := range options {
		if d := levenshtein.ComputeDistance(strings.ToLower(strings.TrimSpace(word)), option); d < bestDistance {
			best, bestDistance = option, d
		}
	}
	return best
}
