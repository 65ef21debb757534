package httpclient

import (
	"crypto/tls"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/postern/postern/internal/spec"
)

// A Client calls one service of the user's, with the headers, certificates and token that the service needs. It follows
// no redirect. It is safe for concurrent use.
type Client struct {
	url  string
	auth spec.Auth
	http *http.Client
	// tokens is nil without OAuth 2.
	tokens *tokenSource
	// credentials holds those that are the same in every request.
	credentials credentials
	// askedForCertificate is set if the service has asked for a client certificate, and has not answered since.
	askedForCertificate atomic.Bool
}

// For returns a client that has its own connections and its own token. A gateway gets its clients from a [Pool].
func For(e spec.Endpoint) *Client {
	c := &Client{url: e.URL, auth: e.Auth, credentials: credentialsOf(e)}
	config := new(tls.Config)
	if e.Auth.TLS != nil {
		config = e.Auth.TLS.Clone()
	}
	config.GetClientCertificate = c.certificate
	c.http = NewWithTLS(config)
	if e.Auth.Transport != nil {
		c.http.Transport = e.Auth.Transport
	}
	if e.Auth.OAuth2 != nil {
		c.tokens = newTokenSource(e.Auth.OAuth2)
	}
	return c
}

// certificate presents the client certificate even if the service does not list its issuer. By default none would be
// sent, and the service would report a missing certificate instead of a wrong one.
func (c *Client) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	c.askedForCertificate.Store(true)
	if !c.hasCertificate() {
		return new(tls.Certificate), nil
	}
	return &c.auth.TLS.Certificates[0], nil
}

func (c *Client) hasCertificate() bool { return c.auth.TLS != nil && len(c.auth.TLS.Certificates) > 0 }

// A Response is a service's answer. The caller closes its body, and shows that body only through Excerpt.
type Response struct {
	*http.Response
	credentials credentials
}

// Excerpt returns at most limit bytes from the start of a body, without the credentials that the service has repeated.
func (r Response) Excerpt(body []byte, limit int) string {
	// More is read than is kept, because a long token is replaced by a short mark.
	text := r.credentials.remove(string(body[:min(len(body), limit+4096)]))
	return text[:min(len(text), limit)]
}

// Do authenticates a request and sends it. It adds to the request's headers, and replaces none. The request's context
// also limits the wait for a token. No error holds the URL or a credential.
func (c *Client) Do(request *http.Request) (Response, error) {
	known, own := c.credentials, request.Header
	if c.auth.Transport != nil {
		own = own.Clone()
	}
	for _, h := range c.auth.Headers {
		isForToken := c.tokens != nil && http.CanonicalHeaderKey(h.Name) == "Authorization"
		if request.Header.Get(h.Name) == "" && !isForToken {
			request.Header.Set(h.Name, h.Value.Reveal())
		}
	}
	var token string
	if c.tokens != nil && request.Header.Get("Authorization") == "" {
		var err error
		token, err = c.tokens.get(request.Context())
		if err != nil {
			return Response{}, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
		known = known.with(token)
	}
	response, err := c.http.Do(request) //nolint:bodyclose // The caller closes it.
	if err != nil {
		return Response{}, c.failure(err, known)
	}
	c.askedForCertificate.Store(false)
	if token != "" && response.StatusCode == http.StatusUnauthorized {
		c.tokens.forget(token)
	}
	// What a program's own transport has added shows in the request that the response points to.
	if c.auth.Transport != nil && response.Request != nil {
		for name, values := range response.Request.Header {
			if !slices.Equal(own[name], values) {
				known = known.with(values...)
			}
		}
	}
	return Response{response, known}, nil
}

// failure says why a request got no answer, and what to do next.
func (c *Client) failure(err error, known credentials) error {
	if refusal := tokenRefusal(err); refusal != nil {
		return refusal
	}
	err = WithoutURL(err)
	// The errors for a malformed answer quote that answer.
	if text := known.remove(err.Error()); text != err.Error() && !isAboutConnection(err) {
		err = errors.New(text)
	}
	if c.auth.Transport != nil {
		return err
	}
	return withAdvice(err, tlsState{setting: "tls", asked: c.askedForCertificate.Load(), presents: c.hasCertificate()})
}

// Close releases the connections that are idle. Those in use are released within seconds of their last answer.
// The client can still be used, because an attempt may start before its worker learns of a reload.
func (c *Client) Close() {
	if c.auth.Transport == nil {
		c.http.CloseIdleConnections()
	}
	if c.tokens != nil {
		c.tokens.http.CloseIdleConnections()
	}
}
