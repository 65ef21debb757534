package ingress_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
)

const event = `{"event_id":"1"}`

type observer struct {
	rejected []ingress.Rejected
	verified []ingress.Verified
}

func (o *observer) Rejected(r ingress.Rejected) { o.rejected = append(o.rejected, r) }
func (o *observer) Verified(v ingress.Verified) { o.verified = append(o.verified, v) }

func handler(store ingress.Store, g *spec.Gateway) (*ingress.Handler, *observer) {
	reports, _ := fixture.Telemetry()
	seen := new(observer)
	h := ingress.New(store, nil, reports, seen)
	h.Configure(g)
	return h, seen
}

func signed(t *testing.T, path, secret string, at time.Time) *http.Request {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "." + event))
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(event))
	r.Header = testenv.Header("X-Timestamp", timestamp, "X-Signature", hex.EncodeToString(mac.Sum(nil)))
	return r
}

func want(t *testing.T, h http.Handler, r *http.Request, status int, body string) {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if w.Code != status || w.Body.String() != body {
		t.Fatalf("got %d %q, want %d %q", w.Code, w.Body, status, body)
	}
}

func TestEventIsStoredOnce(t *testing.T) {
	store, g, now := fixture.Store(t), fixture.Gateway(t), time.Now()
	g.Sources[0].RenamedFrom = "old"
	h, seen := handler(store.Events, g)
	want(t, h, signed(t, "/hooks/shop", fixture.Secret, now), http.StatusOK, "ok")
	want(t, h, signed(t, "/hooks/shop/", fixture.Secret, now.Add(time.Second)), http.StatusOK, "duplicate")
	want(t, h, signed(t, "/hooks/old", fixture.Secret, now), http.StatusOK, "duplicate")
	want(t, h, signed(t, "/hooks/other", fixture.Secret, now), http.StatusNotFound, "no such source")
	for i, result := range []model.DedupeResult{model.New, model.Duplicate, model.Replay} {
		if got := seen.verified[i]; !got.Stored || got.Result != result {
			t.Errorf("request %d: got %+v, want result %d", i, got, result)
		}
	}
	if events := testenv.Must(store.Query.Events(t.Context(), model.EventFilter{}, 0, 10))(t); len(events) != 1 {
		t.Errorf("%d events are stored, want 1", len(events))
	}
}

func TestOnlyTheOperatorLearnsTheReason(t *testing.T) {
	store, now := fixture.Store(t), time.Now()
	h, seen := handler(store.Events, fixture.Gateway(t))
	for reason, r := range map[scheme.Reason]*http.Request{
		scheme.BadSignature:    signed(t, "/hooks/shop", "wrong", now),
		scheme.StaleTimestamp:  signed(t, "/hooks/shop", fixture.Secret, now.Add(-time.Hour)),
		scheme.FutureTimestamp: signed(t, "/hooks/shop", fixture.Secret, now.Add(time.Hour)),
	} {
		want(t, h, r, http.StatusUnauthorized, "unauthorized")
		if got := seen.rejected[len(seen.rejected)-1].Reason; got != reason {
			t.Errorf("the reason is %s, want %s", got, reason)
		}
	}
	// None of them has claimed the event's id.
	want(t, h, signed(t, "/hooks/shop", fixture.Secret, now), http.StatusOK, "ok")
}

func TestFailingStoreIsA503(t *testing.T) {
	store := fixture.Store(t)
	h, seen := handler(store.Events, fixture.Gateway(t))
	testenv.Check(t, store.Close())
	r := signed(t, "/hooks/shop", fixture.Secret, time.Now())
	want(t, h, r, http.StatusServiceUnavailable, "service unavailable")
	if seen.verified[0].Stored {
		t.Error("the observer was told that the event is stored")
	}
}

func TestForwardedAddressCountsOnlyBehindATrustedProxy(t *testing.T) {
	g := fixture.Gateway(t)
	g.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	g.Sources[0].AllowIPs = []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}
	h, _ := handler(fixture.Store(t).Events, g)
	via := func(peer, forwarded string) *http.Request {
		r := signed(t, "/hooks/shop", fixture.Secret, time.Now())
		r.RemoteAddr = peer + ":1"
		r.Header.Set("X-Forwarded-For", forwarded)
		return r
	}
	want(t, h, via("198.51.100.1", "203.0.113.1"), http.StatusForbidden, "forbidden")
	want(t, h, via("192.0.2.1", "203.0.113.1, 198.51.100.1"), http.StatusForbidden, "forbidden")
	want(t, h, via("192.0.2.1", "203.0.113.1"), http.StatusOK, "ok")
}
