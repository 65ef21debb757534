// Package yamlread reads YAML that people write by hand. It collects every problem with its line instead of stopping at
// the first, and it never quotes a value, because any value may be a secret.
//
// Start at [Parse], walk the [Value] it returns, then ask the [Document] for its problems.
package yamlread

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A Problem is an error or a warning, with its location.
type Problem struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Path string `json:"path,omitempty"`
	Text string `json:"message"`
}

func (p Problem) String() string {
	if p.Path == "" {
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Text)
	}
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Path, p.Text)
}

// Problems is an error that lists one problem a line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// A Document collects errors and warnings while its values are read.
type Document struct {
	file     string
	text     []byte
	env      func(name string) (string, bool)
	errors   Problems
	warnings Problems
	// skipsUnavailable is set by SkipUnavailable. The values that it lets pass are both in skipped and in errors.
	skipsUnavailable bool
	skipped          Problems
}

// Parse returns the document's top value, which is absent if the text is empty. With a non-nil env, ${NAME} in a value
// is replaced as it is read. The error is a [Problems].
func Parse(file string, text []byte, env func(string) (string, bool)) (*Document, Value, error) {
	doc := &Document{file: file, text: text, env: env}
	top := Value{doc: doc, line: 1}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return doc, top, nil
		}
		if err != nil {
			return nil, Value{}, doc.syntaxProblems(err)
		}
		if len(root.Content) == 0 || isNull(root.Content[0]) {
			continue
		}
		if top.node != nil {
			const advice = "a second YAML document starts here; remove the --- line"
			return nil, Value{}, Problems{{File: file, Line: root.Line, Text: advice}}
		}
		top.node, top.line = root.Content[0], root.Content[0].Line
	}
}

// Err returns the errors so far as [Problems] in line order, or nil.
func (d *Document) Err() error {
	problems := d.withoutSkipped(d.errors)
	if len(problems) == 0 {
		return nil
	}
	return byLine(append(d.findOddSpaces(), problems...))
}

// Warnings returns the warnings in line order. A warning is about something that is valid but probably a mistake.
func (d *Document) Warnings() Problems {
	return byLine(append(d.findOddSpaces(), d.withoutSkipped(d.warnings)...))
}

func byLine(ps Problems) Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return ps
}

var (
	// The parser's errors quote anchor names, and YAML reads a secret that starts with * as an anchor name.
	quotedWord     = regexp.MustCompile(`'[^' ]{2,}'|"[^" ]{2,}"`)
	bracedVariable = regexp.MustCompile(`[\[{].*[^"']\$\{`)
)

// syntaxProblems leaves out the parser's own error if a space or a tab on its line explains it.
func (d *Document) syntaxProblems(err error) Problems {
	problems, own := append(d.findOddSpaces(), d.findTabs()...), syntaxProblem(d.file, d.text, err)
	if !slices.ContainsFunc(problems, func(p Problem) bool { return p.Line == own.Line }) {
		problems = append(problems, own)
	}
	return byLine(problems)
}

func syntaxProblem(file string, text []byte, err error) Problem {
	problem := Problem{File: file, Line: 1, Text: "not valid YAML"}
	loadErr, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return problem
	}
	problem.Line = max(loadErr.Mark.Line, 1)
	problem.Text += ": " + quotedWord.ReplaceAllString(loadErr.Message, "(not shown)")

	lines := bytes.Split(text, []byte("\n"))
	line := lines[min(problem.Line, len(lines))-1]
	switch {
	case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
		problem.Text += "; indent with spaces, not tabs"
	case bracedVariable.Match(line):
		problem.Text += `; inside { } or [ ], write "${NAME}" in quotes`
	default:
		problem.Text += "; check the indentation, and quote values that hold any of : # * & ! @ { ["
	}
	return problem
}
