package providerapi

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/scheme/lookup"
)

// A token holds an OAuth 2 access token until it expires.
type token struct {
	mu      sync.Mutex
	current *oauth2.Token
}

func (t *token) forget(bearer string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil && t.current.AccessToken == bearer {
		t.current = nil
	}
}

// tokenRequest names the request for a token in an error.
type tokenRequest string

func (path tokenRequest) String() string { return http.MethodPost + " " + string(path) }

// authorise sets x.bearer, and reports whether it has just fetched that token.
func (x *exchange) authorise(ctx context.Context) (fresh bool, err error) {
	x.token.mu.Lock()
	defer x.token.mu.Unlock()
	if !x.token.current.Valid() {
		fresh = true
		x.token.current, err = x.fetchToken(ctx)
		if err != nil {
			return false, err
		}
	}
	x.bearer = x.token.current.AccessToken
	return fresh, nil
}

func (x *exchange) fetchToken(ctx context.Context) (*oauth2.Token, error) {
	if err := x.wait(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, x.HTTP), x.Timeout)
	defer cancel()
	config := clientcredentials.Config{
		ClientID: x.access.Key.Reveal(), ClientSecret: x.access.Secret.Reveal(),
		TokenURL: x.access.URL.String() + x.API.TokenPath, AuthStyle: oauth2.AuthStyleInHeader,
	}
	fetched, err := config.Token(ctx)
	if err == nil {
		return fetched, nil
	}
	call := tokenRequest(x.API.TokenPath)
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return nil, x.failure(call, lookup.Down, x.describe(err))
	}
	status, verdict := refusal.Response.StatusCode, lookup.Down
	switch status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		verdict = lookup.Denied
	case http.StatusTooManyRequests:
		verdict = lookup.Throttled
	}
	failure := x.failure(call, verdict, x.explain(verdict, status, nil))
	failure.RetryAfter = httpclient.RetryAfter(refusal.Response.Header)
	return nil, failure
}
