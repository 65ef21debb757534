package lookup

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/yamlread"
)

// The placeholders. Every template may have the first three, which are also the names of a source's settings.
const (
	placeKey     = "api_key"
	placeSecret  = "api_secret"
	placeAccount = "account"

	placeID            = "id"
	placeCursor        = "cursor"
	placePage          = "page"
	placeOffset        = "offset"
	placeSinceUnix     = "since:unix"
	placeSinceRFC3339  = "since:rfc3339"
	placeSinceDateTime = "since:datetime"
)

// A template is a text with placeholders such as {id}.
type template string

// values holds what each placeholder stands for.
type values map[string]string

var placeholder = regexp.MustCompile(`\{([^{}?]*)(\??)\}`)

// readTemplate allows the credentials, and the placeholders in others.
func (a *API) readTemplate(v yamlread.Value, others ...string) template {
	text := v.Text()
	known := append([]string{placeKey, placeSecret, placeAccount}, others...)
	for _, match := range placeholder.FindAllStringSubmatch(text, -1) {
		if !slices.Contains(known, match[1]) {
			v.Errorf("has an unknown placeholder; those here are {%s}", strings.Join(known, "}, {"))
		}
		a.uses[match[1]] = a.uses[match[1]] || match[2] == ""
	}
	return template(text)
}

// fill returns false if a placeholder has no value.
func (t template) fill(all values, escape func(string) string) (text string, whole bool) {
	whole = true
	text = placeholder.ReplaceAllStringFunc(string(t), func(place string) string {
		value := all[strings.Trim(place, "{?}")]
		whole = whole && value != ""
		return escape(value)
	})
	return text, whole
}

func asIs(text string) string { return text }

// A pair is a header, a query's parameter or a body's field.
type pair struct {
	name  string
	value template
}

func (a *API) readPairs(v yamlread.Value, others ...string) (pairs []pair) {
	for _, entry := range v.Entries() {
		pairs = append(pairs, pair{entry.Name, a.readTemplate(entry.Value, others...)})
	}
	return pairs
}

func (a *API) readHeaders(v yamlread.Value) []pair {
	for _, entry := range v.Entries() {
		if !httpguts.ValidHeaderFieldName(entry.Name) {
			entry.Errorf("is not the name of a header")
		}
	}
	return a.readPairs(v)
}

// fillPairs leaves out a pair that has a placeholder without a value, such as the first page's cursor.
func fillPairs(pairs []pair, all values) map[string]string {
	filled := map[string]string{}
	for _, p := range pairs {
		if text, whole := p.value.fill(all, asIs); whole {
			filled[p.name] = text
		}
	}
	return filled
}
