package httpclient

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

const clientSecret = "hunter2-hunter2"

func settings(tokenURL string) *spec.OAuth2 {
	return &spec.OAuth2{TokenURL: tokenURL, ClientID: "postern", ClientSecret: keyring.NewSecret(clientSecret)}
}

// A slowIssuer takes five seconds for each token. It uses no network, so that a test can move time.
type slowIssuer struct {
	issued    atomic.Int32
	expiresIn int
}

func (i *slowIssuer) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case <-time.After(5 * time.Second):
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token": "t%d", "expires_in": %d}`, i.issued.Add(1), i.expiresIn)
	return w.Result(), nil
}

func slowSource(expiresIn int) *tokenSource {
	s := newTokenSource(settings("http://127.0.0.1/token"))
	s.http.Transport = &slowIssuer{expiresIn: expiresIn}
	return s
}

func wantToken(t *testing.T, s *tokenSource, want string) {
	t.Helper()
	if got, err := s.get(t.Context()); got != want {
		t.Errorf("got the token %q, %v; want %q", got, err, want)
	}
}

func TestTokenIsSharedAndRenewedInTime(t *testing.T) {
	for expiresIn, kept := range map[int]time.Duration{300: 270 * time.Second, 8: 4 * time.Second, 0: time.Hour - 30*time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := slowSource(expiresIn)
			var attempts sync.WaitGroup
			for range 32 {
				attempts.Go(func() { wantToken(t, s, "t1") })
			}
			attempts.Wait()
			time.Sleep(kept - time.Second)
			wantToken(t, s, "t1")
			time.Sleep(time.Second)
			wantToken(t, s, "t2")
			s.forget("t1")
			wantToken(t, s, "t2")
			s.forget("t2")
			wantToken(t, s, "t3")
		})
	}
}

func TestEachAttemptWaitsForATokenWithinItsOwnTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := slowSource(300)
		var attempts sync.WaitGroup
		// The first makes the request, and the second only waits for it.
		for _, timeout := range []time.Duration{2 * time.Second, time.Second} {
			attempts.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				began := time.Now()
				_, err := s.get(ctx)
				if testenv.Contains(t, fmt.Sprint(err), "token_url did not answer in time"); time.Since(began) != timeout {
					t.Errorf("waited %s with a timeout of %s", time.Since(began), timeout)
				}
			})
			synctest.Wait()
		}
		wantToken(t, s, "t1")
		attempts.Wait()
	})
}

func TestTokenFailuresQuoteNothing(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{401, `{"error": "invalid_client", "error_description": "SECRET"}`, "401 invalid_client; check client_id and client_secret"},
		{400, `{"error": "invalid_scope"}`, "400 invalid_scope; check scopes"},
		{400, `{"error": "SECRET"}`, "answered 400; check token_url"},
		{503, `<pre>SECRET</pre>`, "answered 503; if that goes on"},
		{307, ``, "redirects are not followed"},
		{200, `<html>SECRET`, "holds no access_token"},
		{200, `{"access_token": "a", "expires_in": "SECRET"}`, "holds no access_token"},
		{200, `{"access_token": "SECRET\n"}`, "holds no access_token"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/token" {
				t.Errorf("%s was called", r.URL.Path)
			}
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(c.status)
			fmt.Fprint(w, strings.ReplaceAll(c.body, "SECRET", clientSecret))
		}))
		e := spec.Endpoint{URL: server.URL + "/app", Auth: spec.Auth{OAuth2: settings(server.URL + "/token")}}
		answer, err := new(Pool).Post(t.Context(), e, "", nil)
		server.Close()
		if text := fmt.Sprint(err); !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
			t.Errorf("%d %s: got %v, want %q and no secret", c.status, c.body, err, c.want)
		}
		if c.status == http.StatusServiceUnavailable && answer.RetryAfter != 7*time.Second {
			t.Errorf("the wait is %s, want the token endpoint's 7s", answer.RetryAfter)
		}
	}
}

func TestTokenTakesThePlaceOfAFixedAuthorization(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/token" {
			fmt.Fprint(w, `{"access_token": "fresh"}`)
		} else if got := r.Header.Values("Authorization"); len(got) != 1 || got[0] != "Bearer fresh" {
			http.Error(w, "another token", http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	fixed := []spec.Header{{Name: "authorization", Value: keyring.NewSecret("Bearer fixed")}}
	e := spec.Endpoint{URL: server.URL, Auth: spec.Auth{Headers: fixed, OAuth2: settings(server.URL + "/token")}}
	testenv.Must(new(Pool).Post(t.Context(), e, "", nil))(t)
}
