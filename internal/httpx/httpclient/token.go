package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/postern/postern/internal/spec"
)

const (
	// A token is renewed this long before it expires, or halfway through its life if that is later.
	renewEarly = 30 * time.Second
	// defaultLifetime is for a token that comes without expires_in.
	defaultLifetime = time.Hour
)

// A tokenError means that a request was not sent, because there was no access token for it.
type tokenError struct {
	cause      string
	retryAfter time.Duration
}

func (e *tokenError) Error() string { return "no OAuth 2 token: " + e.cause }

// TokenRetryAfter returns the wait that a token endpoint asked for, if err is its refusal, and otherwise 0.
func TokenRetryAfter(err error) time.Duration {
	if failure, ok := errors.AsType[*tokenError](err); ok {
		return failure.retryAfter
	}
	return 0
}

// IsTokenFailure reports whether a request was not sent because there was no access token for it.
func IsTokenFailure(err error) bool { return errors.As(err, new(*tokenError)) }

// A tokenSource fetches an access token when one is needed, and keeps it. The oauth2 package's own cache is not used,
// because it takes no context for each call, and cannot drop a token.
type tokenSource struct {
	config *clientcredentials.Config
	http   *http.Client
	tls    tlsState

	mu      sync.Mutex
	token   string
	renewAt time.Time
	// fetching is nil unless a fetch is in progress.
	fetching *fetch
}

// A fetch is one request for a token, whose result all waiting callers share. Read its fields once done is closed.
type fetch struct {
	done  chan struct{}
	token string
	err   error
	// cutShort is set if the context of the caller that made the request has ended.
	cutShort bool
}

func newTokenSource(o *spec.OAuth2) *tokenSource {
	params := url.Values{}
	for name, value := range o.Params {
		params.Set(name, value)
	}
	return &tokenSource{
		config: &clientcredentials.Config{
			TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecret: o.ClientSecret.Reveal(),
			Scopes: o.Scopes, EndpointParams: params,
		},
		http: NewWithTLS(o.TLS.Clone()),
		tls:  tlsState{setting: "oauth2.tls", presents: o.TLS != nil && len(o.TLS.Certificates) > 0},
	}
}

// get returns a token, or a *tokenError. It returns soon after ctx ends.
func (s *tokenSource) get(ctx context.Context) (string, error) {
	for ctx.Err() == nil {
		token, f, mine := s.join()
		if token != "" {
			return token, nil
		}
		if mine {
			s.run(ctx, f)
		}
		select {
		case <-f.done:
			if !f.cutShort {
				return f.token, f.err
			}
		case <-ctx.Done():
		}
	}
	return "", &tokenError{cause: "token_url did not answer in time; check that it is running, or raise timeout"}
}

// join returns the current token, or else the fetch to wait for. If mine is set, the caller must run that fetch.
func (s *tokenSource) join() (token string, f *fetch, mine bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token != "" && time.Now().Before(s.renewAt) {
		return s.token, nil, false
	}
	if s.fetching == nil {
		s.fetching, mine = &fetch{done: make(chan struct{})}, true
	}
	return "", s.fetching, mine
}

func (s *tokenSource) run(ctx context.Context, f *fetch) {
	defer close(f.done)
	token, err := s.config.Token(context.WithValue(ctx, oauth2.HTTPClient, s.http))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetching = nil
	if err != nil || !httpguts.ValidHeaderFieldValue(token.AccessToken) {
		f.err, f.cutShort = s.failure(err), ctx.Err() != nil
		return
	}
	lifetime := defaultLifetime
	if !token.Expiry.IsZero() {
		lifetime = time.Until(token.Expiry)
	}
	f.token = token.AccessToken
	s.token, s.renewAt = f.token, time.Now().Add(max(lifetime-renewEarly, lifetime/2))
}

// forget drops a token that the service has refused. A newer token stays.
func (s *tokenSource) forget(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token == token {
		s.token = ""
	}
}

// failure quotes nothing that the token endpoint has sent, because that may repeat the client's secret.
func (s *tokenSource) failure(err error) *tokenError {
	if refusal := tokenRefusal(err); refusal != nil {
		return refusal
	}
	cause := "the answer from token_url holds no access_token; check that token_url is the token endpoint"
	if isAboutConnection(err) {
		cause = "token_url cannot be reached: " + withAdvice(WithoutURL(err), s.tls).Error()
	} else if errors.As(err, new(*url.Error)) {
		cause = "token_url gave no HTTP answer; check its address, and that it is running"
	}
	return &tokenError{cause: cause}
}

// tokenRefusal returns nil unless err is a token endpoint's refusal.
func tokenRefusal(err error) *tokenError {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok || refusal.Response == nil {
		return nil
	}
	const checkClient = "check client_id and client_secret"
	const allowGrant = "allow this client to use the client credentials grant"
	status := refusal.Response.StatusCode
	answer := fmt.Sprintf("token_url answered %d", status)
	// Only the codes of RFC 6749 and RFC 8707 are shown.
	advice := map[string]string{
		"invalid_client": checkClient, "invalid_grant": checkClient,
		"unauthorized_client": checkClient + ", and " + allowGrant, "unsupported_grant_type": allowGrant,
		"invalid_scope": "check scopes", "invalid_target": "check params",
		"invalid_request": "check scopes and params", "access_denied": checkClient + ", and the audience in params",
	}[refusal.ErrorCode]
	if advice != "" {
		answer += " " + refusal.ErrorCode
	}
	byStatus := "check token_url, client_id and client_secret"
	switch {
	case status/100 == 3:
		byStatus = "redirects are not followed, so set token_url to the final address"
	case status/100 == 5 || status == http.StatusTooManyRequests:
		byStatus = "if that goes on, look at its log"
	}
	return &tokenError{cause: answer + "; " + cmp.Or(advice, byStatus), retryAfter: RetryAfter(refusal.Response.Header)}
}
