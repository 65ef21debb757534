package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/spec"
)

// This file speaks OpenID Connect: the code flow, with PKCE.

// An Attempt is a sign-in that has been sent to the issuer. Only the browser keeps it. So any node can finish it, and
// no other browser can.
type Attempt struct{ State, Nonce, Verifier string }

const (
	issuerTimeout = 10 * time.Second
	// discoveryLife is short, so that an outage is reported on our own page, which also takes a token.
	discoveryLife = 10 * time.Second
)

// An issuer is the client for one version of the settings.
type issuer struct {
	*spec.OIDC
	client     *http.Client
	log        *slog.Logger
	discovery  singleflight.Group
	discovered atomic.Pointer[discovered]
}

type discovered struct {
	*oidc.Provider
	oauth2.Config
	at time.Time
}

func newIssuer(settings *spec.OIDC, log *slog.Logger) *issuer {
	return &issuer{OIDC: settings, log: log, client: &http.Client{
		Timeout: issuerTimeout,
		// Anyone can start a sign-in, so the connections are limited.
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings.TLS, MaxConnsPerHost: 16, DisableKeepAlives: true,
		},
		// The client's secret must go nowhere else.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// discover remembers no failure, so the first sign-in after an outage works.
func (i *issuer) discover(ctx context.Context) (*discovered, error) {
	if d := i.discovered.Load(); d != nil && time.Since(d.at) < discoveryLife {
		return d, nil
	}
	_, err, _ := i.discovery.Do("", func() (any, error) {
		provider, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), i.client), i.Issuer)
		if err != nil {
			return nil, i.failed("single sign-on is not available now, because the issuer does not answer as it should", err)
		}
		i.discovered.Store(&discovered{Provider: provider, at: time.Now(), Config: oauth2.Config{
			ClientID: i.ClientID, ClientSecret: i.ClientSecret.Reveal(), RedirectURL: i.RedirectURL,
			Endpoint: provider.Endpoint(), Scopes: i.scopesFor(provider),
		}})
		return nil, nil
	})
	return i.discovered.Load(), err
}

// scopesFor asks for groups only where that scope exists. Some issuers need it, and others refuse it.
func (i *issuer) scopesFor(provider *oidc.Provider) []string {
	if len(i.Scopes) > 0 {
		return i.Scopes
	}
	var offer struct {
		Scopes []string `json:"scopes_supported"`
	}
	scopes := []string{oidc.ScopeOpenID, "profile", "email"}
	if provider.Claims(&offer) == nil && slices.Contains(offer.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return scopes
}

// failed logs the cause, which is not for someone who has not signed in.
func (i *issuer) failed(what string, cause error) error {
	i.log.Warn("single sign-on failed", "issuer", i.Issuer, "problem", what, "error", fmt.Sprintf("%.500s", cause))
	const advice = ". The gateway's log has the cause. Try again, or sign in with a token"
	return &api.Problem{Status: http.StatusServiceUnavailable, Detail: what + advice}
}

func (i *issuer) begin(ctx context.Context) (target string, a Attempt, err error) {
	d, err := i.discover(ctx)
	if err != nil {
		return "", a, err
	}
	a = Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return d.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

// finish trades a code for what the issuer says about the person.
func (i *issuer) finish(ctx context.Context, a Attempt, code string) (claims, error) {
	d, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	ctx = oidc.ClientContext(ctx, i.client)
	tokens, err := d.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return nil, i.exchangeFailed(err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	identity, err := d.Verifier(&oidc.Config{ClientID: i.ClientID}).Verify(ctx, raw)
	var said claims
	if err == nil {
		err = identity.Claims(&said)
	}
	switch party := said.text("azp"); {
	case err != nil:
	case identity.Nonce != a.Nonce:
		err = errors.New("its nonce is not that of this browser's sign-in")
	case identity.Subject == "":
		err = errors.New("it has no subject")
	case party != "" && party != i.ClientID:
		err = errors.New("it was issued to another client")
	}
	if err != nil {
		i.log.Warn("single sign-on failed", "issuer", i.Issuer, "problem", "invalid ID token", "error", fmt.Sprintf("%.500s", err))
		return nil, refusal("the issuer's ID token could not be verified. The gateway's log has the cause")
	}
	if said.has(i.GroupsClaim) || d.UserInfoEndpoint() == "" {
		return said, nil
	}
	// Some issuers keep the ID token small, and give the groups only on request.
	var more claims
	info, err := d.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		// The error may quote the access token, so it is not logged.
		i.log.Warn("the ID token has no groups, and the issuer's userinfo endpoint failed", "issuer", i.Issuer)
	} else if info.Subject == identity.Subject && info.Claims(&more) == nil {
		said.complete(more)
	}
	return said, nil
}

// errorCode matches the codes of RFC 6749, and no secret that an issuer may have put in their place.
var errorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,3}$`)

// exchangeFailed drops the body of a refusal, because some issuers quote the client's secret in it.
func (i *issuer) exchangeFailed(err error) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return i.failed("the issuer did not finish the sign-in", err)
	}
	cause := fmt.Sprint("its token endpoint answered ", refused.Response.StatusCode, " ", errorCode.FindString(refused.ErrorCode))
	switch refused.ErrorCode {
	case "invalid_grant":
		i.log.Warn("single sign-on failed", "issuer", i.Issuer, "error", cause)
		return refusal("the issuer did not accept the code, which may be old or used. Sign in again")
	case "invalid_client", "unauthorized_client":
		return i.failed("the issuer does not accept Postern's client_id and client_secret", errors.New(cause))
	}
	return i.failed("the issuer did not finish the sign-in", errors.New(cause))
}

func refusal(detail string) error { return &api.Problem{Status: http.StatusForbidden, Detail: detail} }
