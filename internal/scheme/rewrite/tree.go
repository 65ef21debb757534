package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// These limits apply because a body is parsed before its signature is verified.
const (
	maxDepth  = 64
	maxValues = 20_000
)

// A node is a JSON value that keeps the order of members and the text of numbers.
type node struct {
	kind     jsontext.Kind
	name     string // the member's name, if the parent is an object
	text     string // a string's unescaped text, or any other scalar as written
	children []*node
}

func parseObject(body []byte) (*node, error) {
	// The decoder refuses duplicate names and invalid UTF-8.
	p := parser{decoder: jsontext.NewDecoder(bytes.NewBuffer(body))}
	root, err := p.value()
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, errors.New("the JSON repeats a key, so the app might read another value than the one signed")
	case errors.Is(err, errTooComplex):
		return nil, err
	case err != nil:
		// The decoder's message would quote the body.
		return nil, fmt.Errorf("the body is not valid JSON after byte %d", p.decoder.InputOffset())
	case root.kind != '{':
		return nil, errors.New("the body is not a JSON object")
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("the body goes on after its JSON object")
	}
	return root, nil
}

var errTooComplex = fmt.Errorf("the JSON is more than %d levels deep or has more than %d values", maxDepth, maxValues)

type parser struct {
	decoder *jsontext.Decoder
	values  int
}

func (p *parser) value() (*node, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	p.values++
	if p.values > maxValues || p.decoder.StackDepth() > maxDepth {
		return nil, errTooComplex
	}
	n := &node{kind: token.Kind()}
	if n.kind != '{' && n.kind != '[' {
		n.text = token.String()
		return n, nil
	}
	for next := p.decoder.PeekKind(); next != '}' && next != ']'; next = p.decoder.PeekKind() {
		var name string
		if n.kind == '{' {
			key, err := p.decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			name = key.String()
		}
		child, err := p.value()
		if err != nil {
			return nil, err
		}
		child.name = name
		n.children = append(n.children, child)
	}
	_, err = p.decoder.ReadToken()
	return n, err
}

// member returns nil if n is not an object with that member.
func (n *node) member(name string) *node {
	if n == nil || n.kind != '{' {
		return nil
	}
	for _, child := range n.children {
		if child.name == name {
			return child
		}
	}
	return nil
}

// stringMember returns "" unless the member is a string.
func (n *node) stringMember(name string) string {
	if m := n.member(name); m != nil && m.kind == '"' {
		return m.text
	}
	return ""
}

func (n *node) remove(name string) {
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.name == name })
}

func (n *node) set(child *node) {
	n.remove(child.name)
	n.children = append(n.children, child)
}
