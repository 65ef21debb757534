package ingress

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/postern/postern/internal/httpx/clientip"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// This file finds the source that a request's path names.

type routes struct {
	byName  map[string]*spec.Source
	byPath  map[string]*route
	proxies clientip.Finder
}

type route struct {
	*spec.Source
	reporter *telemetry.SourceReporter
}

// A match is the source that a path names, if any, and the rest of that path as it was sent.
type match struct {
	*route
	rest string
}

// routable reports whether the source takes that path.
func (m match) routable() bool {
	return m.route != nil && (m.Policy.ForwardTarget || m.rest == "" || m.rest == "/")
}

// hint says what would make the path routable, or returns "".
func (m match) hint() string {
	if m.route == nil {
		return ""
	}
	return fmt.Sprintf("the path goes on after the source %s; to take such callbacks, set forward_target: true on it", m.Name)
}

// underHooks matches /hooks/NAME.
func (t *routes) underHooks(r *http.Request) match {
	name, ok := strings.CutPrefix(r.URL.Path, "/hooks/")
	if !ok {
		return match{}
	}
	if s := t.byPath[strings.TrimSuffix(name, "/")]; s != nil && !s.Policy.ForwardTarget {
		return match{route: s}
	}
	return t.at(segments(r), 2)
}

// anywhere matches a path under any prefix. Usually its last part names the source. If a source forwards its target,
// an order id in that target may equal the name of another source, so the part after "hooks" is tried first.
func (t *routes) anywhere(r *http.Request) match {
	parts := segments(r)
	if i := slices.Index(parts, "hooks"); i >= 0 {
		if m := t.at(parts, i+1); m.route != nil && m.Policy.ForwardTarget {
			return m
		}
	}
	if s := t.byPath[path.Base(r.URL.Path)]; s != nil {
		if strings.HasSuffix(r.URL.Path, "/") {
			return match{s, "/"}
		}
		return match{route: s}
	}
	var closest match
	for i := range parts {
		if m := t.at(parts, i); m.routable() {
			return m
		} else if m.route != nil {
			closest = m
		}
	}
	return closest
}

// at matches the source that one part of a path names.
func (t *routes) at(parts []string, i int) match {
	if i >= len(parts) {
		return match{}
	}
	name, _ := url.PathUnescape(parts[i]) // No source has an empty name.
	return match{t.byPath[name], strings.Join(parts[i:], "/")[len(parts[i]):]}
}

// segments splits a request's path as it was sent. An encoded slash stays inside its part.
func segments(r *http.Request) []string {
	sent, _, _ := strings.Cut(r.RequestURI, "?")
	if decoded, err := url.PathUnescape(sent); err != nil || decoded != r.URL.Path {
		// The request line has a whole URL, or a program has changed the path.
		sent = r.URL.EscapedPath()
	}
	return strings.Split(sent, "/")
}
