package scenario

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
)

// values map the names of placeholders to their texts.
type values map[string]string

var placeholder = regexp.MustCompile(`\{[a-z_]+(:[a-z]+)?\}`)

// A filler replaces placeholders.
type filler struct {
	// templates come from the provider's file. They are written in the body's own format, and may have placeholders.
	templates values
	// given holds plain text, such as the user's order id. It is escaped, and never searched for placeholders.
	given  values
	escape func(string) string
	err    error
}

func (f *filler) fill(template string) string {
	return placeholder.ReplaceAllStringFunc(strings.ReplaceAll(template, "\n", ""), func(match string) string {
		name := strings.Trim(match, "{}")
		if inner, found := f.templates[name]; found {
			return f.fill(inner)
		}
		text, found := f.given[name]
		if !found {
			f.err = fmt.Errorf("%s has no value", match)
		}
		return f.escape(text)
	})
}

// render writes the body of the callback that c names, and adds the provider's headers to it.
func (p *provider) render(c *Callback, s *sale, given values) error {
	own, exists := p.Callbacks[c.Name]
	if !exists {
		return errors.New("it is not listed under callbacks")
	}
	f := filler{templates: values{"body": p.Body}, given: given, escape: escapeJSON}
	for _, more := range []values{p.Parts, s.coin, s.kind, own} {
		maps.Copy(f.templates, more)
	}
	if p.Form {
		f.escape = url.QueryEscape
	}
	for name, template := range p.Headers {
		c.Header.Set(name, f.fill(template))
	}
	c.Body = []byte(f.fill("{body}"))
	if f.err != nil || p.Form {
		return f.err
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, c.Body)
	c.Body = compact.Bytes()
	return err
}

// escapeJSON returns text as it is written between the quotes of a JSON string.
func escapeJSON(text string) string {
	quoted := quote(text)
	return string(quoted[1 : len(quoted)-1])
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) //nolint:errchkjson // A string always encodes.
	return quoted
}
