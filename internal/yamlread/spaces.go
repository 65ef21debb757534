package yamlread

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// In a comment or between quotes, any character may be meant.
	commentOrQuoted = regexp.MustCompile(`(^|[ \t])#.*|"(\\.|[^"\\])*"|'[^']*'`)
	// An oddSpace looks like a space or like nothing, but is part of a word to YAML. Web pages and chats add them.
	oddSpace = regexp.MustCompile(`[\x{a0}\x{1680}\x{2000}-\x{200b}\x{202f}\x{205f}\x{2060}\x{3000}\x{feff}]`)
	// YAML allows a tab only after a line's first word.
	leadingTab = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
)

// findOddSpaces names each line that has an odd space. An editor shows nothing wrong on such a line.
func (d *Document) findOddSpaces() (problems Problems) {
	for i, line := range strings.Split(strings.TrimPrefix(string(d.text), "\ufeff"), "\n") {
		found := []rune(oddSpace.FindString(commentOrQuoted.ReplaceAllString(line, "")))
		if len(found) == 0 {
			continue
		}
		kind := "an unusual or invisible space"
		if found[0] == '\u00a0' || found[0] == '\u202f' {
			kind = "a non-breaking space"
		}
		text := fmt.Sprintf("this line has %s (%U); type a plain space instead, or remove it", kind, found[0])
		problems = append(problems, Problem{File: d.file, Line: i + 1, Text: text})
	}
	return problems
}

// findTabs names each line that is indented with a tab. The parser may blame another line.
func (d *Document) findTabs() (problems Problems) {
	const text = "not valid YAML: this line has a tab; indent with spaces, not tabs"
	for i, line := range strings.Split(string(d.text), "\n") {
		if leadingTab.MatchString(line) {
			problems = append(problems, Problem{File: d.file, Line: i + 1, Text: text})
		}
	}
	return problems
}
