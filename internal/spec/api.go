package spec

import (
	"crypto/tls"
	"net/url"
	"strings"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/httpsig"
)

// An API is a reverse proxy that admits each signed request once.
type API struct {
	Name     string
	Listen   string
	TLS      *tls.Certificate
	Upstream *url.URL
	// Timeout is how long the upstream may take to begin its answer.
	Timeout time.Duration
	// RetryHorizon is how long a key must have been unused before it is safe to retire.
	RetryHorizon time.Duration
	// Guard has no Store and no Report yet. A client whose keys are all in the store has an empty list.
	Guard  antireplay.Config
	Nonces Nonces
}

// DefaultRetryHorizon applies where no provider's retry schedule sets one.
const DefaultRetryHorizon = 72 * time.Hour

// Nonces says where an API's nonces are kept. With neither Memory nor a RedisURL, they are kept in the store.
type Nonces struct {
	Memory   bool
	InMemory antireplay.MemoryConfig

	RedisURL              string
	CacheSize             int
	InsecureAllowEviction bool
}

// Audiences returns the names that a request to the API is signed with: its audience and, for RFC 9421, its public URL.
func (a *API) Audiences() []string {
	names := []string{a.Guard.Audience}
	if a.Guard.RFC9421 == nil {
		return names
	}
	if u := ParseHTTPURL(a.Guard.RFC9421.PublicURL); u != nil {
		// A signature need not cover the URL's scheme, and never covers the scheme's default port.
		host := httpsig.Message{Scheme: u.Scheme, Host: u.Host}.Authority()
		names = append(names, " "+host+strings.TrimSuffix(u.EscapedPath(), "/"))
	}
	return names
}

// ParseHTTPURL returns nil unless text is an http or https URL with a host.
func ParseHTTPURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil
	}
	return u
}
