// Package safetext makes untrusted text safe for a terminal or a spreadsheet. It escapes control characters, direction
// overrides and invalid bytes.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line escapes text, including its tabs and line endings.
func Line(text string) string { return escape(text, "") }

// Block escapes text, but keeps its tabs and line endings.
func Block(text string) string {
	lines := strings.Split(text, "\r\n")
	for i, line := range lines {
		lines[i] = escape(line, "\n\t")
	}
	return strings.Join(lines, "\r\n")
}

// JSON escapes JSON text. The result is valid JSON with the same meaning.
func JSON(text string) string { return escape(text, "\n") }

func escape(text, keep string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\x%02x`, text[0])
		case unicode.IsGraphic(r) || strings.ContainsRune(keep, r):
			out = append(out, text[:size]...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return string(out)
}
