package console

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// A payload is a body as it is shown. Only the white space between JSON tokens differs from the stored bytes.
type payload struct {
	Tokens []token
	// Cut is set if only the start is shown.
	Cut bool
}

type token struct{ Class, Text string }

const (
	maxShown = 256 << 10
	// Beyond maxColoured, colouring would make the page slow.
	maxColoured = 32 << 10
	// These keep indentation from multiplying a body's size.
	maxIndented = 128 << 10
	maxBrackets = 2000
)

var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?|[-\w.+]+|[^-"\w]+`)

func formatPayload(body []byte) (p payload) {
	isIndented := false
	if len(body) <= maxIndented && bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) <= maxBrackets {
		var indented bytes.Buffer
		if err := json.Indent(&indented, bytes.TrimSpace(body), "", "  "); err == nil {
			body, isIndented = indented.Bytes(), true
		}
	}
	text := string(body[:min(len(body), maxShown)])
	p.Cut = len(text) < len(body)
	if !isIndented || len(text) > maxColoured {
		p.Tokens = []token{{Text: text}}
		return p
	}
	for _, piece := range jsonToken.FindAllString(text, -1) {
		t := token{Text: piece}
		switch {
		case piece[0] == '"' && strings.HasSuffix(piece, ":"):
			t.Class = "name"
		case piece[0] == '"':
			t.Class = "string"
		case strings.ContainsRune("-0123456789tfn", rune(piece[0])):
			t.Class = "literal"
		}
		p.Tokens = append(p.Tokens, t)
	}
	return p
}
