package main_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/postern/postern/internal/testenv"
)

// These tests run the binary as it ships: no cgo, and no race detector.
var binary string

// builtBinary passes it to a test that is run again in a new process.
const builtBinary = "POSTERN_TEST_BINARY"

func TestMain(m *testing.M) {
	if binary = os.Getenv(builtBinary); binary != "" {
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "postern-binary")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if binary, err = testenv.Build(dir, "cmd/postern"); err != nil {
		panic(err)
	}
	if err := os.Setenv(builtBinary, binary); err != nil {
		panic(err)
	}
	m.Run()
}

// A site is a folder and two addresses, on which processes come and go.
type site struct {
	t                  *testing.T
	dir, listen, admin string
	url, secret        string
	transport          *http.Transport
	// settings are the source's, beside its keys, and env the processes'.
	settings string
	env      []string

	process *exec.Cmd
	output  *testenv.Log
}

func newSite(t *testing.T) *site {
	s := &site{
		t: t, dir: t.TempDir(), listen: testenv.FreeAddress(t), admin: testenv.FreeAddress(t),
		secret: "whsec_1", transport: &http.Transport{MaxIdleConnsPerHost: 64},
	}
	s.url = "http://" + s.listen + "/hooks/stripe"
	t.Cleanup(s.transport.CloseIdleConnections)
	return s
}

func (s *site) write(name, text string) {
	s.t.Helper()
	testenv.Check(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

// configure writes a Stripe source, which delivers to the app unless that is nil.
func (s *site) configure(app *testenv.App, more string) {
	text := fmt.Sprintf("listen: %s\nadmin_listen: %s\n%s\nsources:\n  stripe:\n    provider: stripe\n    keys: {id: v1, secret: %s}\n", s.listen, s.admin, more, s.secret)
	if app != nil {
		text += fmt.Sprintf("    deliver: {url: %q, secret: %q, concurrency: %d}\n", app.URL, testenv.AppSecret, concurrency)
	}
	s.write("postern.yaml", text+"    "+s.settings+"\n")
}

const concurrency = 8

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.t.Context(), binary, args...) //nolint:gosec // Our own binary.
	command.Dir, command.Env = s.dir, append(os.Environ(), s.env...)
	return command
}

// run returns what a command printed, which must exit with that status.
func (s *site) run(status int, stdin, args string) string {
	s.t.Helper()
	command := s.command(strings.Fields(args)...)
	command.Stdin = strings.NewReader(stdin)
	output, _ := command.CombinedOutput()
	if got := command.ProcessState.ExitCode(); got != status {
		s.t.Fatalf("postern %s: exit status %d, want %d:\n%s", args, got, status, output)
	}
	return string(output)
}

// await runs a command until what it prints matches, and returns that.
func (s *site) await(pattern, args string) (output string) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Log(output)
		}
	}()
	testenv.Eventually(s.t, pattern, func() bool {
		output = s.run(0, "", args)
		return regexp.MustCompile(pattern).MatchString(output)
	})
	return output
}

func (s *site) start(args ...string) {
	s.t.Helper()
	s.output = new(testenv.Log)
	command := s.command(args...)
	command.Stdout, command.Stderr = s.output, s.output
	s.launch(command)
}

func (s *site) launch(command *exec.Cmd) {
	s.t.Helper()
	testenv.Check(s.t, command.Start())
	s.t.Cleanup(func() { _ = command.Wait() }) // The test's context has ended it.
	s.process = command
	testenv.Eventually(s.t, "the gateway", func() bool { return s.get("/readyz").Status == http.StatusOK })
}

// stop returns the exit status.
func (s *site) stop(signal syscall.Signal) int {
	testenv.Check(s.t, s.process.Process.Signal(signal))
	_ = s.process.Wait() // The status says the same.
	s.transport.CloseIdleConnections()
	return s.process.ProcessState.ExitCode()
}

func (s *site) awaitOutput(text string) {
	s.t.Helper()
	testenv.Eventually(s.t, text, func() bool { return strings.Contains(s.output.String(), text) })
}

// get and post return the zero answer if there was none.
func (s *site) get(path string) testenv.Answer {
	answer, _ := testenv.Do(s.t.Context(), s.transport, http.MethodGet, "http://"+s.admin+path, nil, nil)
	return answer
}

func (s *site) post(body string) testenv.Answer { return s.postAs(s.sign(body), body) }

func (s *site) postAs(header http.Header, body string) testenv.Answer {
	answer, _ := testenv.Do(s.t.Context(), s.transport, http.MethodPost, s.url, header.Clone(), strings.NewReader(body))
	return answer
}

func (s *site) sign(body string) http.Header { return sign(s.secret, 0, body) }

// sign signs with Stripe's own SDK, by a clock that is off by that much.
func sign(secret string, offset time.Duration, body string) http.Header {
	signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: []byte(body), Secret: secret, Timestamp: time.Now().Add(offset)})
	return testenv.Header("Stripe-Signature", signed.Header, "Content-Type", "application/json")
}

func (s *site) awaitDrained() {
	s.t.Helper()
	testenv.Eventually(s.t, "an empty backlog", func() bool {
		return strings.Contains(s.get("/metrics").Body, `postern_delivery_backlog{destination="app",source="stripe"} 0`+"\n")
	})
}

func event(n int) string {
	return fmt.Sprintf(`{"id":"evt_%d","type":"charge.updated","data":{"object":{"id":"ch_%d"}},"pad":"%s"}`, n, n/4, strings.Repeat("x", 900))
}
