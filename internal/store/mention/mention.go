// Package mention finds a text in a body. The search runs here and not in SQL, because bodies may be encrypted.
package mention

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A Text is something that is searched for.
type Text struct {
	// word is in all of the spellings. Each spelling costs a pass over the body, and this spares most bodies those.
	word      []byte
	spellings [][]byte
}

// Of prepares the search for a text.
func Of(text string) Text {
	var t Text
	escaped := jsonSpellings(text)
	for _, spelling := range slices.Concat([]string{text}, escaped, formSpellings(text, escaped)) {
		t.spellings = append(t.spellings, []byte(spelling))
	}
	for _, word := range neverEscaped.FindAllString(text, -1) {
		if len(word) > len(t.word) {
			t.word = []byte(word)
		}
	}
	return t
}

// In reports whether a body contains the text: as it is, as a JSON string has it, or form-encoded.
func (t Text) In(body []byte) bool {
	return bytes.Contains(body, t.word) &&
		slices.ContainsFunc(t.spellings, func(spelling []byte) bool { return bytes.Contains(body, spelling) })
}

var neverEscaped = regexp.MustCompile(`[A-Za-z0-9_.-]+`)

// jsonSpellings returns the other ways in which the usual encoders write a text in a JSON string.
func jsonSpellings(text string) (spellings []string) {
	// These are the characters that Go, Gson and .NET escape, to be safe in HTML.
	for _, unsafe := range []string{"", "<>&", "<>&='", "<>&'+`\""} {
		for _, format := range []string{`\u%04x`, `\u%04X`} {
			for _, onlyASCII := range []bool{false, true} {
				spelling := escapeJSON(text, format, unsafe, onlyASCII)
				spellings = append(spellings, spelling, strings.ReplaceAll(spelling, "/", `\/`))
			}
		}
	}
	return distinctFrom(text, spellings)
}

func escapeJSON(text, format, unsafe string, onlyASCII bool) string {
	var out []byte
	for _, r := range text {
		short := strings.IndexRune("\"\\\b\f\n\r\t", r)
		isUnsafe := strings.ContainsRune(unsafe, r)
		switch {
		case short >= 0 && !isUnsafe:
			out = append(out, '\\', `"\bfnrt`[short])
		case isUnsafe, r < ' ', r >= utf8.RuneSelf && onlyASCII:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, format, unit)
			}
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return string(out)
}

// formSpellings returns the other ways in which a form has a text. A field may also hold JSON, with the text escaped.
func formSpellings(text string, escaped []string) (spellings []string) {
	// Encoders disagree on the punctuation that they leave as it is.
	for _, kept := range []string{"", "~", "*", "~/", "!*()", "~!*'()", "~!*'()/:@,"} {
		for _, format := range []string{"%%%02X", "%%%02x"} {
			spelling := escapeForm(text, format, kept)
			spellings = append(spellings, spelling, strings.ReplaceAll(spelling, "%20", "+"))
		}
	}
	for _, inJSON := range escaped {
		spellings = append(spellings, strings.ReplaceAll(escapeForm(inJSON, "%%%02X", ""), "%20", "+"))
	}
	return distinctFrom(text, spellings)
}

func escapeForm(text, format, kept string) string {
	var out []byte
	for _, b := range []byte(text) {
		if neverEscaped.Match([]byte{b}) || strings.IndexByte(kept, b) >= 0 {
			out = append(out, b)
		} else {
			out = fmt.Appendf(out, format, b)
		}
	}
	return string(out)
}

func distinctFrom(text string, spellings []string) []string {
	slices.Sort(spellings)
	return slices.DeleteFunc(slices.Compact(spellings), func(spelling string) bool { return spelling == text })
}
