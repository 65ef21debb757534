package gateway_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

const (
	secret = "whsec_c2VjcmV0LWZvci10ZXN0cy0wMTIzNDU2Nzg5"
	keys   = "keys: [{id: v1, secret: " + secret + "}]"
)

// A rig is a real gateway on loopback, with a store of its own.
type rig struct {
	*server.Server
	t         *testing.T
	file      string
	loader    *config.Loader
	log       *testenv.Log
	transport *http.Transport
	stop      func()
}

func start(t *testing.T, yaml string) *rig {
	t.Helper()
	r := &rig{t: t, file: filepath.Join(t.TempDir(), "postern.yaml"), log: new(testenv.Log), transport: new(http.Transport)}
	r.loader = config.NewLoader(r.file, func(string) (string, bool) { return "", false })
	r.write(yaml)
	r.run()
	return r
}

func (r *rig) write(yaml string) {
	r.t.Helper()
	testenv.Check(r.t, os.WriteFile(r.file, []byte("listen: 127.0.0.1:0\nadmin_listen: 127.0.0.1:0\n"+yaml), 0o600))
}

func (r *rig) run() {
	t := r.t
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	g := testenv.Must(server.Open(ctx, testenv.Must(r.loader.Load())(t), server.Outputs{Log: r.logger()}))(t)
	stopped := make(chan error)
	go func() { stopped <- g.Run(ctx) }()
	r.Server, r.stop = g, sync.OnceFunc(func() {
		r.transport.CloseIdleConnections()
		cancel()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(r.stop)
}

func (r *rig) logger() *slog.Logger { return slog.New(slog.NewJSONHandler(r.log, nil)) }

func (r *rig) reload(yaml string) error {
	r.write(yaml)
	return r.Reload(r.t.Context(), r.loader.Load)
}

// to returns the setting that delivers to an app.
func to(app *apptest.App, more string) string {
	return `deliver: [{name: app, url: "` + app.URL + `", secret: "` + apptest.Secret + `", ` + more + `}]`
}

// source returns a configuration whose one source is "shop".
func source(settings ...string) string {
	return "sources:\n  shop:\n    " + strings.Join(settings, "\n    ") + "\n"
}

func (r *rig) do(method, path string, header http.Header, body string) testenv.Answer {
	r.t.Helper()
	return testenv.Must(testenv.Do(r.t.Context(), r.transport, method, "http://"+r.Addr()+path, header, strings.NewReader(body)))(r.t)
}

func (r *rig) post(header http.Header, body string) testenv.Answer {
	r.t.Helper()
	return r.do(http.MethodPost, "/hooks/shop", header, body)
}

// accepts posts a new event to a generic source.
func (r *rig) accepts(body string) {
	r.t.Helper()
	r.post(generic(secret, now(0), body), body).Want(r.t, http.StatusOK, "ok")
}

// refuses posts a request that must get the one 401, and returns its log line.
func (r *rig) refuses(header http.Header, body, reason string) map[string]string {
	r.t.Helper()
	line := r.logged(func() { r.post(header, body).Want(r.t, http.StatusUnauthorized, "unauthorized") })
	if line["reject_reason"] != reason {
		r.t.Fatalf("refused for %s (%s), want %s", line["reject_reason"], line["detail"], reason)
	}
	return line
}

// repeats posts a request that must be a duplicate or a replay.
func (r *rig) repeats(header http.Header, body, result string) {
	r.t.Helper()
	if line := r.logged(func() { r.post(header, body).Want(r.t, http.StatusOK, "duplicate") }); line["verification_result"] != result {
		r.t.Fatalf("the result is %s, want %s", line["verification_result"], result)
	}
}

// logged returns the log line of the one request that send makes.
func (r *rig) logged(send func()) map[string]string {
	r.t.Helper()
	before := len(r.log.Lines("request"))
	send()
	testenv.Eventually(r.t, "the log line", func() bool { return len(r.log.Lines("request")) > before })
	return r.log.Lines("request")[before]
}

func (r *rig) admin() client.Client { return client.Client{Address: r.AdminAddr(), Token: r.Token()} }

// try calls the admin API. The request is a method, and a path with its query.
func try[T any](r *rig, request string, key *api.NewKey) (T, error) {
	method, target, _ := strings.Cut(request, " ")
	path, query, _ := strings.Cut(target, "?")
	return client.Call[T](r.t.Context(), r.admin(), method, path, testenv.Must(url.ParseQuery(query))(r.t), key)
}

func ask[T any](r *rig, request string) T {
	r.t.Helper()
	return testenv.Must(try[T](r, request, nil))(r.t)
}

// fails returns a request's error as text.
func fails(r *rig, request string) string {
	_, err := try[struct{}](r, request, nil)
	return fmt.Sprint(err)
}

func (r *rig) events(query string) []api.EventSummary {
	r.t.Helper()
	return ask[api.Page](r, "GET events?"+query).Events
}

// settled waits until n events are in a state.
func (r *rig) settled(state model.DeliveryState, n int) []api.EventSummary {
	r.t.Helper()
	query := "limit=1000&state=" + string(state)
	testenv.Eventually(r.t, strconv.Itoa(n)+" events "+string(state), func() bool { return len(r.events(query)) == n })
	return r.events(query)
}

func (r *rig) event(id string) api.Event {
	r.t.Helper()
	return ask[api.Event](r, "GET events/"+url.PathEscape(id))
}

func (r *rig) adminDo(method, path string, header http.Header, body string) testenv.Answer {
	r.t.Helper()
	return testenv.Must(testenv.Do(r.t.Context(), r.transport, method, "http://"+r.AdminAddr()+path, header, strings.NewReader(body)))(r.t)
}

func (r *rig) metrics() string { return r.adminDo(http.MethodGet, "/metrics", nil, "").Body }

func mac(function func() hash.Hash, key, message string) []byte {
	h := hmac.New(function, []byte(key))
	h.Write([]byte(message))
	return h.Sum(nil)
}

func now(offset time.Duration) string { return strconv.FormatInt(time.Now().Add(offset).Unix(), 10) }

func generic(key, timestamp, body string, more ...string) http.Header {
	signature := hex.EncodeToString(mac(sha256.New, key, timestamp+"."+body))
	return testenv.Header(append(more, "X-Timestamp", timestamp, "X-Signature", signature)...)
}

// stripe signs with Stripe's own SDK.
func stripe(offset time.Duration, body string) http.Header {
	signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: []byte(body), Secret: secret,
		Timestamp: time.Now().Add(offset)})
	return testenv.Header("Stripe-Signature", signed.Header, "Content-Type", "application/json")
}
