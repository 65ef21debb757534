// Package wildcard matches event types against patterns such as "payout.*".
package wildcard

import "strings"

// Match reports whether text fits a pattern in which * stands for any run of
// characters. Unlike path.Match it crosses slashes, which Shopify's types
// have, and gives no other character a meaning.
func Match(pattern, text string) bool {
	literal, pattern, starred := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, literal)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		if literal, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(text, literal)
		}
		if _, text, ok = strings.Cut(text, literal); !ok {
			return false
		}
	}
}
