//go:build linux

package bench

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/checkout"
)

// With this variable set, the test binary is the baseline, and listens there.
const baselineVariable = "POSTERN_BASELINE"

func TestMain(m *testing.M) {
	if address := os.Getenv(baselineVariable); address != "" {
		panic(http.ListenAndServe(address, http.HandlerFunc(storeNothing))) //nolint:gosec // On loopback, for a few seconds.
	}
	m.Run()
}

// storeNothing is the least that any receiver on net/http must do.
func storeNothing(w http.ResponseWriter, r *http.Request) {
	var timestamp, claimed string
	for field := range strings.SplitSeq(r.Header.Get("Stripe-Signature"), ",") {
		if name, value, _ := strings.Cut(field, "="); name == "t" {
			timestamp = value
		} else {
			claimed = value
		}
	}
	var body bytes.Buffer
	_, err := body.ReadFrom(r.Body)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body.Bytes())
	if err != nil || !hmac.Equal([]byte(claimed), hex.AppendEncode(nil, mac.Sum(nil))) {
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = io.WriteString(w, "ok")
}

// A server is a process under load.
type server struct {
	b            *testing.B
	address, dir string
	process      *exec.Cmd
	// startUp is the time until it first answered.
	startUp time.Duration
}

func newServer(b *testing.B) *server {
	return &server{b: b, address: testenv.FreeAddress(b), dir: b.TempDir()}
}

// start sends the log to a file.
func (s *server) start(env []string, program string, args ...string) *server {
	log := testenv.Must(os.Create(filepath.Join(s.dir, "log")))(s.b)
	defer func() { testenv.Check(s.b, log.Close()) }()
	process := exec.CommandContext(s.b.Context(), program, args...) //nolint:gosec // Ours, or the user's own.
	process.Dir, process.Env, process.Stdout, process.Stderr = s.dir, append(os.Environ(), env...), log, log
	start := time.Now()
	testenv.Check(s.b, process.Start())
	s.b.Cleanup(func() { _ = process.Wait() }) // The benchmark's context has ended it.
	testenv.Eventually(s.b, program, func() bool {
		_, err := testenv.Do(s.b.Context(), &http.Transport{DisableKeepAlives: true}, http.MethodGet, "http://"+s.address, nil, nil)
		return err == nil
	})
	s.process, s.startUp = process, time.Since(start)
	return s
}

func (s *server) kill() {
	testenv.Check(s.b, s.process.Process.Kill())
	_ = s.process.Wait() // It was killed.
}

// discard keeps one turn's unwritten files from slowing the next.
func (s *server) discard() {
	s.kill()
	testenv.Check(s.b, os.RemoveAll(s.dir))
	syscall.Sync()
}

// run fails unless every request gets the answer that it should.
func (s *server) run(l load) outcome {
	o := l.run(s.b.Context(), s.address)
	for status, answers := range o.answers {
		if status != l.wants() {
			s.b.Fatalf("%d requests got %d", len(answers), status)
		}
	}
	return o
}

func (l load) wants() int {
	if l.forged {
		return http.StatusUnauthorized
	}
	return http.StatusOK
}

// memory reads VmRSS, or VmHWM for the peak, in MiB.
func (s *server) memory(field string) int {
	status := testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid)))(s.b)
	return testenv.Must(strconv.Atoi(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1])))(s.b) >> 10
}

func (s *server) cpuTime() (total time.Duration) {
	for _, path := range testenv.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.process.Process.Pid)))(s.b) {
		total += time.Duration(testenv.Must(strconv.Atoi(strings.Fields(string(testenv.Must(os.ReadFile(path))(s.b)))[0]))(s.b))
	}
	return total
}

// A rig starts gateways on one kind of store.
type rig struct {
	b        *testing.B
	binary   string
	postgres *testenv.Postgres
}

const sqliteFile = "postern.db"

func newRig(b *testing.B) rig {
	return rig{b: b, binary: testenv.Must(checkout.Build(checkout.Root, "cmd/postern", b.TempDir()))(b)}
}

func (r rig) onPostgres() rig {
	r.postgres = testenv.NewPostgres(r.b)
	return r
}

func onEachStore(b *testing.B, run func(*testing.B, rig)) {
	b.Run("SQLite", func(b *testing.B) { run(b, newRig(b)) })
	b.Run("PostgreSQL", func(b *testing.B) { run(b, newRig(b).onPostgres()) })
}

// A gateway has default settings, but for those that are named.
type gateway struct {
	*server
	rig
	store, settings string
	// admin is the admin address, and sources is YAML for more sources. Both may be empty.
	admin, sources string
}

func (r rig) gateway() *gateway {
	g := &gateway{server: newServer(r.b), rig: r, store: sqliteFile}
	if r.postgres != nil {
		g.store = r.postgres.Database(r.b)
	}
	return g
}

// serve delivers to a sink. Without one, the destination is paused.
func (g *gateway) serve(to *sink) *gateway {
	if to == nil {
		return g.serveWith(`url: "http://127.0.0.1:1", paused: true`)
	}
	return g.serveWith("url: " + strconv.Quote(to.url))
}

// serveWith takes the settings of the destination.
func (g *gateway) serveWith(destination string) *gateway {
	testenv.Check(g.rig.b, os.WriteFile(filepath.Join(g.dir, "postern.yaml"), fmt.Appendf(nil, `
listen: %s
admin_listen: %s
store: %s
%s
sources:
  stripe:
    provider: stripe
    keys: {id: v1, secret: %s}
    deliver: {%s, secret: %q}
  %s
`, g.address, cmp.Or(g.admin, "127.0.0.1:0"), g.store, g.settings, secret, destination, apptest.Secret, g.sources), 0o600))
	g.start(nil, g.binary, "serve")
	return g
}

// discard also keeps autovacuum out of the next turn.
func (g *gateway) discard() {
	if g.server.discard(); g.postgres != nil {
		g.postgres.Drop(g.store)
	}
}

// A sink is an app that notes when each delivery came. It refuses those of the
// payment ch_refused.
type sink struct {
	b   *testing.B
	url string

	mu       sync.Mutex
	arrivals []time.Time
}

func newSink(b *testing.B) *sink {
	s := &sink{b: b}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := time.Now()
		if _, err := io.Copy(io.Discard, r.Body); err != nil || r.Header.Get("Postern-Object") == "ch_refused" {
			w.WriteHeader(http.StatusConflict)
			return
		}
		s.note(now)
	}))
	b.Cleanup(app.Close)
	s.url = app.URL
	return s
}

func (s *sink) note(arrival time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals = append(s.arrivals, arrival)
}

func (s *sink) times() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.arrivals
}

// await returns the time of the nth delivery, however long they keep coming.
func (s *sink) await(n int) time.Time {
	for seen := len(s.times()); seen < n; seen = len(s.times()) {
		testenv.Eventually(s.b, "a delivery", func() bool { return len(s.times()) > seen })
		time.Sleep(10 * time.Millisecond)
	}
	return s.times()[n-1]
}

// rate is that of a load's events, from its start until the last has been delivered.
func (s *sink) rate(o outcome) float64 {
	n := len(o.answers[http.StatusOK])
	return float64(n) / s.await(n).Sub(o.started).Seconds()
}
