package rewrite

import (
	"bytes"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A Reserialisation is a body as some common library would write it.
type Reserialisation struct {
	Name string
	Body []byte
}

// Reserialisations returns the texts that body may have been before some program parsed it and wrote it again. Use them
// only to explain a failure, never to verify.
func Reserialisations(body []byte) []Reserialisation {
	var forms []Reserialisation
	add := func(name string, text []byte) {
		if !slices.ContainsFunc(forms, func(f Reserialisation) bool { return bytes.Equal(f.Body, text) }) {
			forms = append(forms, Reserialisation{name, text})
		}
	}
	add("", body)
	root, err := parseObject(body)
	if err != nil {
		if form, err := url.ParseQuery(string(body)); err == nil {
			add("a form with sorted fields", []byte(form.Encode()))
			add("a form with + for spaces", bytes.ReplaceAll(body, []byte("%20"), []byte("+")))
			add("a form with %20 for spaces", bytes.ReplaceAll(body, []byte("+"), []byte("%20")))
		}
		return forms[1:]
	}

	// The layouts keep the spelling of each string and number.
	spell := func(spelling string, compact []byte) {
		for _, layout := range []struct {
			name    string
			options []jsontext.Options
		}{
			{"compact JSON", nil},
			{"JSON with a space after each colon and comma",
				[]jsontext.Options{jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)}},
			{"JSON indented by two spaces", []jsontext.Options{jsontext.WithIndent("  ")}},
			{"JSON indented by four spaces", []jsontext.Options{jsontext.WithIndent("    ")}},
			{"JSON indented by tabs", []jsontext.Options{jsontext.WithIndent("\t")}},
		} {
			options := append(slices.Clip(layout.options), jsontext.PreserveRawStrings(true))
			if text, err := jsontext.AppendFormat(nil, compact, options...); err == nil {
				add(layout.name+spelling, text)
				add(layout.name+spelling+", with a final newline", append(slices.Clip(text), '\n'))
			}
		}
	}
	spell("", body)
	escapedByPHP := func(r rune) bool { return r == '/' || beyondASCII(r) }
	escapedByGo := func(r rune) bool { return strings.ContainsRune("<>&\u2028\u2029", r) }
	for _, language := range []struct {
		name string
		dialect
	}{
		{"with nothing escaped", dialect{number: verbatimNumber, escaped: never}},
		{"in JavaScript's spelling", dialect{number: jsNumber, escaped: never}},
		{"in Python's spelling", dialect{number: pythonNumber, escaped: unprintable}},
		{"in PHP's spelling", dialect{number: phpNumber, escaped: escapedByPHP}},
		{"with escaped slashes", dialect{number: verbatimNumber, escaped: func(r rune) bool { return r == '/' }}},
		{"in Go's spelling", dialect{number: verbatimNumber, escaped: escapedByGo}},
	} {
		if text, ok := language.write(nil, root); ok {
			spell(", "+language.name, text)
		}
		language.order = strings.Compare
		if text, ok := language.write(nil, root); ok {
			spell(", with sorted keys, "+language.name, text)
		}
	}
	return forms[1:]
}
