package console

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/text/unicode/bidi"
)

// keepOrder isolates each run of right-to-left text in a page. Otherwise a browser would reorder what stands beside the
// run, and show the 12-34-56 after an Arabic word as 56-34-12. It adds only markup, so copied text stays exact.
func keepOrder(page string) string {
	if !strings.ContainsFunc(page, startsRun) {
		return page
	}
	var out strings.Builder
	takesMarkup := true
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		raw := string(tokens.Raw())
		switch token := tokens.Token(); {
		case token.Type != html.TextToken:
			takesMarkup = token.Type != html.StartTagToken || !slices.Contains([]string{"title", "option", "textarea"}, token.Data)
		case takesMarkup && strings.ContainsFunc(raw, startsRun):
			raw = isolateRuns(raw)
		}
		out.WriteString(raw)
	}
	return out.String()
}

// maxRuns bounds the elements that one text becomes, because a browser is slow to lay out very many.
const maxRuns = 2000

func isolateRuns(text string) string {
	var out strings.Builder
	for rest, runs := text, 0; runs < maxRuns; runs++ {
		start := strings.IndexFunc(rest, startsRun)
		if start < 0 {
			// The span keeps the pieces together in a flex or grid container.
			return "<span>" + out.String() + rest + "</span>"
		}
		end := start + runLength(rest[start:])
		out.WriteString(rest[:start] + "<bdi>" + rest[start:end] + "</bdi>")
		rest = rest[end:]
	}
	return `<bdo dir="ltr">` + text + "</bdo>"
}

// runLength measures the right-to-left words, or the one number in Arabic digits, that a text starts with.
func runLength(text string) int {
	if rest := strings.TrimLeftFunc(text, isArabicDigit); len(rest) < len(text) {
		return len(text) - len(rest)
	}
	rest := strings.TrimLeftFunc(text, func(r rune) bool { return isRightToLeft(r) || r == ' ' || unicode.IsMark(r) })
	return len(strings.TrimRight(text[:len(text)-len(rest)], " "))
}

func startsRun(r rune) bool { return r > unicode.MaxLatin1 && (isRightToLeft(r) || isArabicDigit(r)) }

func isRightToLeft(r rune) bool { return classOf(r) == bidi.R || classOf(r) == bidi.AL }

func isArabicDigit(r rune) bool { return classOf(r) == bidi.AN }

func classOf(r rune) bidi.Class {
	properties, _ := bidi.LookupRune(r)
	return properties.Class()
}
