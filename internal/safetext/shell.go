package safetext

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w./:@%+,-]+$`)

// ShellWord quotes a text, if a shell would otherwise not read it as that one word.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
