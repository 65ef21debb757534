package money

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/yamlread"
)

// A table gives words a meaning. Case is ignored, and a word may start or end with "*". A table is never changed.
type table []row

type row struct {
	word, lower string
	meaning     string
}

// readTable reads entries such as "paid: [done, settled]".
func readTable(entries []yamlread.Entry) (t table) {
	for _, entry := range entries {
		if entry.Blank() {
			entry.Errorf("has no value; list its words, such as [done, settled]")
		}
		for _, item := range entry.List() {
			word := item.Word("")
			if t.lists(word) {
				item.Errorf("lists %q twice; a word has one meaning", word)
			}
			t = append(t, row{word, strings.ToLower(word), entry.Name})
		}
	}
	return t
}

func (t table) lists(word string) bool {
	return slices.ContainsFunc(t, func(r row) bool { return strings.EqualFold(r.word, word) })
}

func (t table) gives(meaning string) bool {
	return slices.ContainsFunc(t, func(r row) bool { return r.meaning == meaning })
}

// with returns the table with other rows, which replace its own rows for the same words.
func (t table) with(other table) table {
	kept := slices.DeleteFunc(slices.Clone(t), func(r row) bool { return other.lists(r.word) })
	return slices.Concat(other, kept)
}

// meaning returns "" for an unknown word. If several rows match, the one that spells out the most letters counts.
func (t table) meaning(word string) (meaning string) {
	word = strings.ToLower(word)
	longest := 0
	for _, r := range t {
		switch {
		case r.lower == word:
			return r.meaning
		case len(r.lower) > longest && word != "" && matches(r.lower, word):
			meaning, longest = r.meaning, len(r.lower)
		}
	}
	return meaning
}

func isPattern(word string) bool { return strings.HasPrefix(word, "*") || strings.HasSuffix(word, "*") }

// matches reports whether text is the word. A "*" at the word's start or end stands for any text.
func matches(word, text string) bool {
	word, anyEnd := strings.CutSuffix(word, "*")
	word, anyStart := strings.CutPrefix(word, "*")
	switch {
	case anyStart && anyEnd:
		return strings.Contains(text, word)
	case anyStart:
		return strings.HasSuffix(text, word)
	case anyEnd:
		return strings.HasPrefix(text, word)
	}
	return text == word
}
