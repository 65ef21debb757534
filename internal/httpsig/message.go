package httpsig

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"
)

// A Message is a request as its sender saw it.
type Message struct {
	Method, Scheme, Host string
	// Target is the path and query, as in the request line.
	Target string
	Header http.Header
}

// base returns the text that is signed.
func (m Message) base(input httpsfv.InnerList) ([]byte, error) {
	var base []byte
	var seen []string
	for _, item := range input.Items {
		identifier, err := httpsfv.Marshal(item)
		if err != nil || slices.Contains(seen, identifier) {
			return nil, errors.New("a component is malformed or listed twice")
		}
		value, ok := m.component(item)
		if !ok {
			return nil, fmt.Errorf("the component %.80s is absent, repeated or not supported", identifier)
		}
		seen = append(seen, identifier)
		base = fmt.Appendf(base, "%s: %s\n", identifier, value)
	}
	params, err := httpsfv.Marshal(input)
	return append(base, `"@signature-params": `+params...), err
}

func (m Message) component(item httpsfv.Item) (value string, ok bool) {
	name, _ := item.Value.(string)
	path, query, _ := strings.Cut(m.Target, "?")
	if params := item.Params.Names(); len(params) > 0 {
		param, _ := item.Params.Get("name")
		encodedName, _ := param.(string)
		value, ok = queryParam(query, encodedName)
		return value, ok && name == "@query-param" && len(params) == 1
	}
	switch name {
	case "@method":
		return m.Method, true
	case "@scheme":
		return m.Scheme, true
	case "@authority":
		return m.Authority(), true
	case "@target-uri":
		return m.Scheme + "://" + m.Authority() + m.Target, true
	case "@request-target":
		return m.Target, true
	case "@path":
		return path, true
	case "@query":
		return "?" + query, true
	case "host": // net/http keeps it apart from the other headers.
		return m.Host, true
	}
	lines := slices.Clone(m.Header.Values(name))
	for i, line := range lines {
		lines[i] = strings.Trim(line, " \t")
	}
	return strings.Join(lines, ", "), len(lines) > 0 && name == strings.ToLower(name)
}

// Authority returns the host as it is signed.
func (m Message) Authority() string {
	return strings.TrimSuffix(strings.ToLower(m.Host), map[string]string{"http": ":80", "https": ":443"}[m.Scheme])
}

func queryParam(query, encodedName string) (string, bool) {
	form, err := url.ParseQuery(query)
	name, nameErr := url.QueryUnescape(encodedName)
	if err != nil || nameErr != nil || len(form[name]) != 1 {
		return "", false
	}
	// The RFC's escaping differs from Go's for these three characters.
	return strings.NewReplacer("+", "%20", "%2A", "*", "~", "%7E").Replace(url.QueryEscape(form.Get(name))), true
}
