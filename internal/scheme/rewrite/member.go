package rewrite

import (
	"errors"
	"slices"
	"strings"
)

// CutMembers removes the members at some dotted paths from a JSON object, and returns their values. The rest is written
// compactly, with its order and its numbers unchanged. It is nil if the body is malformed.
func CutMembers(body []byte, paths []string) (rest []byte, values []string) {
	root, err := parseObject(body)
	if err != nil {
		return nil, nil
	}
	for _, path := range paths {
		parent, steps := root, strings.Split(path, ".")
		for _, step := range steps[:len(steps)-1] {
			parent = parent.member(step)
		}
		if parent == nil {
			continue
		}
		parent.children = slices.DeleteFunc(parent.children, func(child *node) bool {
			found := strings.EqualFold(child.name, steps[len(steps)-1])
			if found && child.kind != 'n' {
				values = append(values, child.text)
			}
			return found
		})
	}
	return root.json(), values
}

// SetMember puts a string at a dotted path in a JSON object.
func SetMember(body []byte, path, text string) ([]byte, error) {
	root, err := parseObject(body)
	if err != nil {
		return nil, err
	}
	parent, steps := root, strings.Split(path, ".")
	for _, step := range steps[:len(steps)-1] {
		parent = parent.member(step)
		if parent == nil || parent.kind != '{' {
			return nil, errors.New("the body has no object " + step)
		}
	}
	parent.set(&node{kind: '"', name: steps[len(steps)-1], text: text})
	return root.json(), nil
}
