package gateway_test

import (
	"bufio"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/brokertest"
)

const (
	targetHeader  = "Postern-Unverified-Target"
	forwardTarget = "forward_target: true"
)

// postExactly keeps each byte of the path, which an HTTP client would encode.
func (r *rig) postExactly(path string, header http.Header, body string) testenv.Answer {
	t := r.t
	t.Helper()
	conn := testenv.Must(new(net.Dialer).DialContext(t.Context(), "tcp", r.Addr()))(t)
	defer func() { _ = conn.Close() }()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n", path, len(body))
	testenv.Check(t, header.Write(conn))
	fmt.Fprint(conn, "\r\n", body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Check(t, err)
	defer response.Body.Close()
	return testenv.Answer{Status: response.StatusCode, Body: string(testenv.Must(io.ReadAll(response.Body))(t))}
}

func wantTarget(t *testing.T, header http.Header, want string) {
	t.Helper()
	if got := strings.Join(header[targetHeader], ", "); got != want {
		t.Errorf("the target is %q, want %q", got, want)
	}
}

func TestTargetIsPassedOnAsItCame(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	r := start(t, source("provider: generic", keys, forwardTarget, "renamed_from: old", to(app, "")))
	longest := "/" + strings.Repeat("x", 4095)
	sent := 0
	for path, want := range map[string]string{
		"/hooks/shop/4711?x=1":            "/4711?x=1",
		"/hooks/shop":                     "",
		"/hooks/shop/":                    "/",
		"/hooks/shop?x=1&x=a+b%20c":       "?x=1&x=a+b%20c",
		"/hooks/sh%6Fp/a%2Fb/..//%7e|<b>": "/a%2Fb/..//%7e|<b>",
		"/hooks/shop/é\xff?%0D%0A=%zz":    "/%C3%A9%FF?%0D%0A=%zz",
		"/hooks/old/1":                    "/1",
		"http://a/hooks/shop/1?y":         "/1?y",
		"/hooks/shop" + longest:           longest,
		"/hooks/shop" + longest + "x":     "",
	} {
		sent++
		body := fmt.Sprint(sent)
		r.postExactly(path, generic(secret, now(0), body, targetHeader, "/forged"), body).Want(t, http.StatusOK, "ok")
		wantTarget(t, app.Await(sent)[sent-1].Header, want)
	}
	testenv.Eventually(t, "the log line", func() bool { return strings.Contains(r.log.String(), "over 4 KiB") })
	for _, path := range []string{"/hooks/shopping/1", "/hooks/shop%2F1", "/hooks//shop", "/other/shop/1"} {
		r.postExactly(path, nil, "").Want(t, http.StatusNotFound, "no such source")
	}

	testenv.Check(t, r.reload(source("provider: generic", keys, to(app, ""))))
	r.postExactly("/hooks/shop/4711", nil, "").Want(t, http.StatusNotFound, "no such source")
	testenv.Contains(t, r.log.String(), "set forward_target: true")
	r.postExactly("/hooks/shop?x=1", generic(secret, now(0), "{}", targetHeader, "/forged"), "{}").Want(t, http.StatusOK, "ok")
	wantTarget(t, app.Await(sent + 1)[sent].Header, "")
}

func TestTargetStaysWithItsEvent(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){"target": func(t *testing.T, b backend) {
		app := apptest.New(t, nil)
		settings := func(keys string) string {
			return b.setting() + source("provider: generic", keys, forwardTarget, to(app, ""))
		}
		r := start(t, settings(wrongKey))
		const body, target = `{"event_id":"e1"}`, "/4711?session=<b>"
		header := generic(secret, now(0), body, targetHeader, "/forged")
		r.postExactly("/hooks/shop"+target, header, body).Want(t, http.StatusUnauthorized, "unauthorized")
		testenv.Check(t, r.reload(settings(keys)))
		r.recovers("", 1, 0, 0)
		id := r.settled(model.Delivered, 1)[0].ID

		r.postExactly("/hooks/shop/other", header, body).Want(t, http.StatusOK, "duplicate")
		r.postExactly("/hooks/shop/third", generic(secret, now(-time.Minute), body), body).Want(t, http.StatusOK, "duplicate")
		if e := r.event(id); e.Replays != 1 || e.Duplicates != 1 || e.Suspects != 0 || len(e.Variants) != 0 {
			t.Errorf("another target changed the event: %+v", e)
		}

		ask[api.Redelivery](r, "POST events/"+id+"/redeliver")
		for _, attempt := range app.Await(2) {
			wantTarget(t, attempt.Header, target)
		}
		wantTarget(t, ask[api.Event](r, "GET events/export").Header, target)
		page := r.visit(r.signIn(r.Token().Reveal()), http.MethodGet, "/events/"+id).Body
		testenv.Contains(t, page, "/4711?session=&lt;b&gt;</span> <span class=\"dim\">not signed")

		r.settled(model.Delivered, 1)
		wantTarget(t, ask[api.Event](r, "POST events/"+id+"/erase").Header, "")
	}})
}

func TestTargetReachesBrokers(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		r := start(t, publishing(b.URL(), "")+"    "+forwardTarget+"\n")
		r.postExactly("/hooks/shop/4711?x=1", generic(secret, now(0), "{}"), "{}").Want(t, http.StatusOK, "ok")
		r.settled(model.Delivered, 1)
		if got := b.Messages()[0].Header; got[targetHeader] != "/4711?x=1" {
			t.Errorf("the headers are %v", got)
		}
	})
}

func TestTargetHoldsNoToken(t *testing.T) {
	t.Parallel()
	const token, mistyped = "a-static-token", "a-mistyped-token"
	for method, scheme := range map[string]string{
		http.MethodGet:  "provider: blockonomics",
		http.MethodPost: "scheme: {algorithm: token, signature: {query: secret}}",
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			app := apptest.New(t, nil)
			r := start(t, source(scheme, "keys: [{id: v1, secret: "+token+"}]", forwardTarget, to(app, "")))
			r.do(method, "/hooks/shop/1/"+token+"?x=1&secret="+token+"&txid=7", nil, "{}").Want(t, http.StatusOK, "ok")
			wantTarget(t, app.Await(1)[0].Header, "/1/[removed]?x=1&txid=7")

			for _, wrong := range []string{"/1?secret=" + mistyped, "/1?secrets=" + mistyped, "/1&secret=" + mistyped, "/" + token} {
				r.do(method, "/hooks/shop"+wrong, nil, "{}").Want(t, http.StatusUnauthorized, "unauthorized")
			}
			seen := r.log.String()
			kept := ask[api.Rejections](r, "GET rejections").Rejections
			for _, rejection := range kept {
				seen += fmt.Sprintf("%+v", ask[api.Rejection](r, fmt.Sprint("GET rejections/", rejection.ID)))
			}
			if len(kept) != 4 || strings.Contains(seen, token) || strings.Contains(seen, mistyped) {
				t.Errorf("want 4 rejections and no token in:\n%s", seen)
			}
		})
	}
}

func TestTargetOfASignedURL(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	settings := func(keys, publicURL string) string {
		return source("provider: square", keys, forwardTarget, "public_url: "+publicURL, to(app, ""))
	}
	signed := func(text string) http.Header {
		return testenv.Header("X-Square-Hmacsha256-Signature", base64.StdEncoding.EncodeToString(mac(sha256.New, secret, text)))
	}
	r := start(t, settings(wrongKey, "https://pay.example/h"))
	const body = `{"event_id":"e1"}`
	header := signed("https://pay.example/h/4711?x=1" + body)
	r.postExactly("/hooks/shop/4711?x=1", header, body).Want(t, http.StatusUnauthorized, "unauthorized")
	testenv.Check(t, r.reload(settings(keys, "https://pay.example/h")))
	r.recovers("", 1, 0, 0)
	wantTarget(t, app.Await(1)[0].Header, "/4711?x=1")

	r.postExactly("/hooks/shop/4712?x=1", header, body).Want(t, http.StatusUnauthorized, "unauthorized")
	// These have the same signed bytes, divided in another way.
	r.postExactly("/hooks/shop/4711?x=1{", header, body[1:]).Want(t, http.StatusUnauthorized, "unauthorized")
	r.postExactly("/hooks/shop", header, "/4711?x=1"+body).Want(t, http.StatusUnauthorized, "unauthorized")

	r.postExactly("/hooks/shop", signed("https://pay.example/h{}"), "{}").Want(t, http.StatusOK, "ok")
	testenv.Check(t, r.reload(settings(keys, "https://pay.example/h/eu?a=1")))
	r.postExactly("/hooks/shop/eu?a=1", signed("https://pay.example/h/eu?a=1[]"), "[]").Want(t, http.StatusOK, "ok")
}
