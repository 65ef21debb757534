// Package wildcard matches event types against patterns such as "payout.*".
package wildcard

import "strings"

// Match reports whether text matches a pattern in which * stands for any run of characters. Unlike in path.Match, *
// also matches slashes, which Shopify's types have, and no other character is special.
func Match(pattern, text string) bool {
	literal, pattern, starred := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, literal)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		literal, pattern, starred = strings.Cut(pattern, "*")
		if !starred {
			return strings.HasSuffix(text, literal)
		}
		_, text, ok = strings.Cut(text, literal)
		if !ok {
			return false
		}
	}
}
