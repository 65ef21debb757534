package keys

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/postern/postern/keyring"
)

// Base64 has equals signs only at its end, so something else must follow the sign in a line of an env file.
var envLine = regexp.MustCompile(`^(export )?[A-Z][A-Z0-9]*(_[A-Z0-9]+)+ ?=[^=]|^\$\{\w+\}$`)

// pasteDamage describes what copying and pasting seems to have done to a secret, or returns "". It never quotes the
// secret.
func pasteDamage(secret keyring.Secret) string {
	const (
		quotes = "\"'`“”„‘’«»"
		advice = ", which counts as part of it; remove it unless the sender has it too"
	)
	text := strings.TrimSpace(secret.Reveal())
	bare := strings.TrimRight(text, ",;")
	invisible := func(r rune) bool { return !unicode.IsPrint(r) }
	switch {
	case strings.Trim(bare, quotes) != bare:
		return "the secret starts or ends with a quote" + advice
	case strings.ContainsFunc(text, invisible):
		return "the secret has an invisible character" + advice
	case envLine.MatchString(text):
		return "the secret looks like a variable or a line of an env file; give only the value"
	case strings.ContainsAny(text, "•…") || strings.Contains(text, "****") || strings.HasSuffix(text, "..."):
		return "the secret looks partly hidden or cut short; reveal it at the provider, and copy all of it"
	}
	return ""
}
