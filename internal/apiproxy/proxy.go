// Package apiproxy passes admitted API requests on to their upstream.
package apiproxy

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/telemetry"
)

// A Proxy is one API as one configuration has it.
type Proxy struct {
	http.Handler
	transport *http.Transport
}

// New returns an API's guard and proxy. Sender finds a request's true address.
func New(api *config.API, store antireplay.Store, reporter *telemetry.API, sender func(*http.Request) netip.Addr) (*Proxy, error) {
	c := api.Guard
	c.Store = store
	c.Report = func(r *http.Request, v antireplay.Verdict) { reporter.Report(r, sender(r), &v) }
	guard, err := antireplay.New(c)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext: (&net.Dialer{Timeout: api.Timeout}).DialContext, TLSHandshakeTimeout: api.Timeout, ResponseHeaderTimeout: api.Timeout,
		DisableCompression: true, MaxIdleConnsPerHost: 1024,
		// Below the five seconds after which Node.js closes a connection.
		IdleConnTimeout: 4 * time.Second,
	}
	proxy := &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  slog.NewLogLogger(reporter.Log.Handler(), slog.LevelError),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = upstreamURL(api.Upstream, r.In), ""
			setHeaders(r, sender(r.In))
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
	return &Proxy{transport: transport, Handler: guard.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Nothing signs Connection, and the proxy drops the headers that it
		// names. It also starts an upgrade, after which no byte is checked.
		r.Header.Del("Connection")
		proxy.ServeHTTP(w, r)
	}))}, nil
}

// Close ends idle connections. Requests under way go on.
func (p *Proxy) Close() { p.transport.CloseIdleConnections() }

// upstreamURL keeps the target as it was signed; net/url would respell it.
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
		// CGI and its heirs read an underscore as a hyphen.
		plain := strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		if strings.HasPrefix(plain, "postern-") || strings.Contains(name, "_") && (plain == "idempotency-key" || plain == "content-type") ||
			// These would replace the method or path that was signed.
			plain == "x-http-method-override" || plain == "x-http-method" || plain == "x-method-override" || plain == "x-original-url" || plain == "x-rewrite-url" {
			delete(r.Out.Header, name)
		}
	}
	// Seeing one of these, net/http would send a request without a body again
	// if the upstream hung up on it. It looks for this spelling alone.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if lines := r.Out.Header[name]; lines != nil && r.Out.ContentLength == 0 {
			delete(r.Out.Header, name)
			r.Out.Header[strings.ToLower(name)] = lines
		}
	}
	r.SetXForwarded()
	r.Out.Header.Set("X-Forwarded-For", sender.String())
	r.Out.Header.Set("Postern-Client", antireplay.Client(r.In.Context()))
}
