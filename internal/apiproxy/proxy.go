// Package apiproxy is the reverse proxy that checks signed API requests, and forwards those that it admits.
package apiproxy

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/httpx/httponce"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/keyring"
)

// A Proxy serves one API. A reload replaces it.
type Proxy struct {
	// Guard adds the clients to config.
	config    antireplay.Config
	reporter  *telemetry.API
	upstream  http.Handler
	guarded   atomic.Pointer[http.Handler]
	transport *http.Transport
}

// New returns an API's proxy, which has no guard yet. ClientIP finds the address of a request's sender. Observe is told
// the result of each check.
func New(api *spec.API, store antireplay.Store, reporter *telemetry.API,
	clientIP func(*http.Request) netip.Addr, observe func(api string, v *antireplay.Verdict)) *Proxy {
	c := api.Guard
	c.Store = store
	c.Report = func(r *http.Request, v antireplay.Verdict) {
		reporter.Report(r, clientIP(r), &v)
		observe(api.Name, &v)
	}
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: api.Timeout}).DialContext, TLSHandshakeTimeout: api.Timeout,
		ResponseHeaderTimeout: api.Timeout, DisableCompression: true, MaxIdleConnsPerHost: 1024,
		// Below the five seconds after which Node.js closes a connection.
		IdleConnTimeout: 4 * time.Second,
	}
	proxy := &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  slog.NewLogLogger(reporter.Log.Handler(), slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = upstreamURL(api.Upstream, r.In), ""
			setHeaders(r, clientIP(r.In))
			httponce.Forbid(r.Out)
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			status := http.StatusBadGateway
			if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
				status = http.StatusGatewayTimeout
			}
			reporter.UpstreamFailed(r, status, err)
			http.Error(w, "the request was admitted, and the upstream gave no answer", status)
		},
	}
	upstream := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// No signature covers Connection, and the proxy drops the headers that it names. It can also start an upgrade,
		// after which no byte is checked.
		r.Header.Del("Connection")
		proxy.ServeHTTP(w, r)
	})
	return &Proxy{config: c, reporter: reporter, transport: transport, upstream: upstream}
}

// Close closes idle connections. Requests in progress continue.
func (p *Proxy) Close() { p.transport.CloseIdleConnections() }

// upstreamURL keeps the target exactly as it was signed. Package net/url would encode it differently.
func upstreamURL(base *url.URL, r *http.Request) *url.URL {
	u := *r.URL
	u.Scheme, u.Host, u.User = base.Scheme, base.Host, nil
	prefix := strings.TrimSuffix(base.EscapedPath(), "/")
	path, _, _ := strings.Cut(r.RequestURI, "?")
	if !strings.HasPrefix(path, "/") {
		path = r.URL.EscapedPath()
	}
	// An opaque path that starts with two slashes would be taken for a host.
	if !strings.HasPrefix(prefix+path, "//") {
		u.Opaque = prefix + path
	}
	return &u
}

func setHeaders(r *httputil.ProxyRequest, sender netip.Addr) {
	for name := range r.Out.Header {
		if isSpoofable(name) {
			delete(r.Out.Header, name)
		}
	}
	r.Out.Header.Set("X-Forwarded-For", sender.String())
	r.Out.Header.Set("X-Forwarded-Proto", map[bool]string{false: "http", true: "https"}[r.In.TLS != nil])
	r.Out.Header.Set("Postern-Client", antireplay.Client(r.In.Context()))
}

// isSpoofable reports whether an unsigned header could be mistaken for a signed one or for one of ours, or could
// replace the signed method, host or path.
func isSpoofable(name string) bool {
	// CGI, and servers that follow it, read any punctuation as a hyphen.
	plain := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return '-'
	}, name)
	switch plain {
	case "idempotency-key", "content-type":
		return !strings.EqualFold(plain, name)
	case "x-http-method-override", "x-http-method", "x-method-override", "x-rewrite-url", "x-real-ip":
		return true
	}
	return strings.HasPrefix(plain, "postern-") || strings.HasPrefix(plain, "x-forwarded-") ||
		strings.HasPrefix(plain, "x-original-")
}

// Guard checks the clients' keys, and returns the function that starts using them. Call that before the proxy serves.
func (p *Proxy) Guard(clients map[string][]keyring.Key) (use func(), err error) {
	c := p.config
	c.Clients = clients
	if len(clients) == 0 {
		// A guard needs a key, so it gets a random one that nobody has.
		c.Clients = map[string][]keyring.Key{"-": {{ID: rand.Text(), Secret: keyring.NewSecret(rand.Text())}}}
	}
	guard, err := antireplay.New(c)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return func() {
		p.reporter.Clients(clients)
		p.guarded.Store(new(guard.Middleware(p.upstream)))
	}, nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*p.guarded.Load()).ServeHTTP(w, r)
}
