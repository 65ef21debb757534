// Package safetext keeps a stranger's text from acting on a terminal. It writes
// out control characters, direction overrides and invalid bytes as escapes.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line returns text that stays on one line.
func Line(text string) string { return escape(text, "") }

// Block returns text that keeps its tabs and line endings.
func Block(text string) string {
	lines := strings.Split(text, "\r\n")
	for i, line := range lines {
		lines[i] = escape(line, "\n\t")
	}
	return strings.Join(lines, "\r\n")
}

// JSON returns valid JSON with the same meaning as its argument.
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
