// Package issuertest plays an OpenID Connect issuer, with mockoidc, on HTTPS under a private CA.
package issuertest

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/postern/postern/internal/testenv"
)

// An Issuer signs in whoever is next in its UserQueue, without asking.
type Issuer struct {
	*mockoidc.MockOIDC
	CA *testenv.CA

	// mu makes the mock serve one request at a time.
	mu        sync.Mutex
	intercept func(http.ResponseWriter, *http.Request) bool
}

// New starts an issuer.
func New(t *testing.T) *Issuer {
	i := &Issuer{MockOIDC: testenv.Must(mockoidc.NewServer(nil))(t), CA: testenv.NewCA(t)}
	i.ClientID, i.ClientSecret, i.CodeChallengeMethodsSupported = "postern", "the-clients-secret", []string{"S256"}
	testenv.Check(t, i.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			i.mu.Lock()
			defer i.mu.Unlock()
			if i.intercept == nil || !i.intercept(w, r) {
				next.ServeHTTP(w, r)
			}
		})
	}))
	listener := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	settings := i.CA.Server(tls.NoClientCert)
	testenv.Check(t, i.Start(tls.NewListener(listener, settings), settings))
	t.Cleanup(func() { testenv.Check(t, i.Server.Close()) })
	return i
}

// Intercept lets a function answer instead. It reports whether it has. With nil, the issuer answers again.
func (i *Issuer) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.intercept = answer
}

// SetSecret replaces the client's secret.
func (i *Issuer) SetSecret(secret string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.ClientSecret = secret
}

// Setting returns the block oidc. More holds its other settings, which must include the secret and the roles.
func (i *Issuer) Setting(console, more string) string {
	const format = "oidc: {issuer: %q, client_id: postern, redirect_url: %q, tls: {ca_file: %q}, %s}\n"
	return fmt.Sprintf(format, i.Issuer(), console+"/sign-in/oidc", i.CA.File, more)
}

// A Person has JSON members to add to the ID token, and to the answer of the userinfo endpoint.
type Person struct{ InToken, OnRequest string }

// ID returns the subject.
func (Person) ID() string { return "subject-1" }

// Userinfo returns the answer of the userinfo endpoint.
func (p Person) Userinfo([]string) ([]byte, error) { return []byte("{" + p.OnRequest + "}"), nil }

// Claims returns those of the ID token.
func (p Person) Claims(_ []string, usual *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	var claims, own jwt.MapClaims
	text, err := json.Marshal(usual)
	if err == nil {
		err = json.Unmarshal(text, &claims)
	}
	if err == nil {
		err = json.Unmarshal([]byte("{"+p.InToken+"}"), &own)
	}
	maps.Copy(claims, own)
	return claims, err
}
