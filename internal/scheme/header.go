package scheme

import (
	"iter"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/internal/yamlread"
)

// A headerName is a header's name and its alternatives, as in "webhook-id|svix-id". The first one present is used.
type headerName struct {
	shown string   // the first name as written
	keys  []string // all names, canonical
}

func parseHeaderName(text string) (headerName, bool) {
	var h headerName
	for name := range strings.SplitSeq(text, "|") {
		name = strings.TrimSpace(name)
		if !httpguts.ValidHeaderFieldName(name) {
			return headerName{}, false
		}
		if h.shown == "" {
			h.shown = name
		}
		h.keys = append(h.keys, http.CanonicalHeaderKey(name))
	}
	return h, true
}

func readHeaderName(v yamlread.Value) headerName {
	if !v.Present() {
		return headerName{}
	}
	h, ok := parseHeaderName(v.Word(""))
	if !ok {
		v.Errorf("must be a header name such as X-Signature, without a colon")
	}
	return h
}

func (h headerName) set() bool { return len(h.keys) > 0 }

func (h headerName) is(other headerName) bool {
	return h.set() && other.set() && h.keys[0] == other.keys[0]
}

func (h headerName) lines(header http.Header) []string {
	for _, key := range h.keys {
		if lines := header[key]; len(lines) > 0 {
			return lines
		}
	}
	return nil
}

// first returns the header's first value. Use it only for unsigned headers, and [locator.single] for signed ones.
func (h headerName) first(header http.Header) string {
	if lines := h.lines(header); lines != nil {
		return lines[0]
	}
	return ""
}

// A locator finds a value in a header. The value is the whole header, or one item of a list such as "t=1,v1=abc".
type locator struct {
	header    headerName
	separator string
	prefix    string
}

func locatorFields() []string { return []string{"header", "separator", "prefix"} }

func readLocator(o yamlread.Object) locator {
	if !o.Present() {
		return locator{}
	}
	return locator{
		header:    readHeaderName(o.Require("header", "name the header that carries it")),
		separator: o.Get("separator").AnyText(),
		prefix:    o.Get("prefix").AnyText(),
	}
}

func (l locator) whole() bool { return l.separator == "" && l.prefix == "" }

// items yields what follows the prefix in each item of the header's lines.
func (l *locator) items(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, rest := range lines {
			for more := true; more; {
				item := rest
				more = false
				if l.separator != "" {
					item, rest, more = strings.Cut(rest, l.separator)
				}
				if value, ok := strings.CutPrefix(strings.TrimSpace(item), l.prefix); ok && !yield(value) {
					return
				}
			}
		}
	}
}

// single returns the only value. Two different values are not ok, because readers could disagree on which counts.
func (l *locator) single(lines []string) (value string, ok bool) {
	for item := range l.items(lines) {
		if ok && item != value {
			return "", false
		}
		value, ok = item, true
	}
	return value, ok
}

// write adds a value where items will find it.
func (l locator) write(header http.Header, value string) {
	key := l.header.keys[0]
	items := []string{l.prefix + value}
	if l.separator != "" {
		items = slices.Concat(header[key], items)
	}
	header[key] = []string{strings.Join(items, l.separator)}
}

// ForwardedHeaders names the provider's headers that are passed on to destinations.
func (s *Scheme) ForwardedHeaders() (names []string) {
	for _, name := range s.forward {
		names = append(names, name.keys...)
	}
	return names
}
