package postern_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func TestHandlerGetsTheTargetUnderAnyPrefix(t *testing.T) {
	targets := make(chan string, 1)
	source := shop(postern.Destination{Handle: func(_ context.Context, d *inbox.Delivery) error {
		targets <- d.Header.Get("Postern-Unverified-Target")
		return nil
	}})
	source.ForwardTarget = true
	s := serveSource(t, source)
	for path, want := range map[string]string{
		"/hooks/shop/4711?x=1": "/4711?x=1", "/shop/hooks/shop/shop": "/shop", "/pay/shop/a%2Fb": "/a%2Fb", "/shop?x": "?x", "/shop": "",
	} {
		call(s, s.request(path, path)).Want(t, http.StatusOK, "ok")
		if got := <-targets; got != want {
			t.Errorf("%s has the target %q, want %q", path, got, want)
		}
	}
	call(http.StripPrefix("/shop", s), s.request("/shop/shop/1", "stripped")).Want(t, http.StatusOK, "ok")
	if got := <-targets; got != "/1" {
		t.Errorf("behind StripPrefix, the target is %q", got)
	}
}

func TestClientIPHeader(t *testing.T) {
	source := shop()
	source.AllowIPs = []netip.Prefix{netip.MustParsePrefix("203.0.113.7/32")}
	c := postern.Config{
		Store: openStore(t), Sources: []postern.Source{source}, ClientIPHeader: "X-Real-IP", Log: slog.New(slog.DiscardHandler),
	}
	if _, err := postern.New(t.Context(), c); err == nil {
		t.Fatal("the header is accepted without trusted proxies")
	}
	c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	g := testenv.Must(postern.New(t.Context(), c))(t)
	for header, want := range map[string]int{"X-Real-IP": http.StatusOK, "X-Forwarded-For": http.StatusForbidden} {
		r := (&service{t: t}).request("/hooks/shop", "1")
		r.Header.Set(header, "203.0.113.7")
		if got := call(g, r).Status; got != want {
			t.Errorf("with %s, the answer is %d", header, got)
		}
	}
}

func TestAdminHasItsOwnProxies(t *testing.T) {
	proxies, token := []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, keyring.NewSecret("a-token")
	for want, c := range map[string]postern.Config{
		"192.0.2.1":   {TrustedProxies: proxies, ClientIPHeader: "X-Real-IP"},
		"203.0.113.7": {AdminTrustedProxies: proxies, AdminClientIPHeader: "X-Real-IP"},
	} {
		c.Store, c.Sources, c.Log = openStore(t), []postern.Source{shop()}, slog.New(slog.DiscardHandler)
		admin := testenv.Must(postern.New(t.Context(), c))(t).Admin(token)
		ask := func(method, path string) string {
			r := httptest.NewRequestWithContext(t.Context(), method, "/api/v1/"+path, nil)
			r.Header = testenv.Header("Authorization", "Bearer "+token.Reveal(), "X-Real-IP", "203.0.113.7")
			return call(admin, r).Body
		}
		ask(http.MethodPost, "sources/shop/pause")
		testenv.Contains(t, ask(http.MethodGet, "audit"), `"address":"`+want+`"`)
	}
}
