// Package site runs the postern binary as an operator would. A package that uses it
// builds the binary in TestMain, with checkout.Main.
package site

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
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/checkout"
)

// A Site is a folder and two addresses, on which processes come and go.
type Site struct {
	T                  *testing.T
	Binary             string
	Dir, Listen, Admin string
	URL, Secret        string
	Transport          *http.Transport
	// Settings are added to the source that Configure writes. Env is added to each process's environment.
	Settings string
	Env      []string

	Process *exec.Cmd
	Output  *testenv.Log
}

// New returns a site on which nothing runs yet.
func New(t *testing.T) *Site {
	s := &Site{
		T: t, Binary: checkout.Program(t, "postern"), Dir: t.TempDir(),
		Listen: testenv.FreeAddress(t), Admin: testenv.FreeAddress(t),
		Secret: "whsec_1", Transport: &http.Transport{MaxIdleConnsPerHost: 64},
	}
	s.URL = "http://" + s.Listen + "/hooks/stripe"
	t.Cleanup(s.Transport.CloseIdleConnections)
	return s
}

// Write saves a file in the site's folder.
func (s *Site) Write(name, text string) {
	s.T.Helper()
	testenv.Check(s.T, os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600))
}

// Configure writes a Stripe source, which delivers to the app unless that is nil.
func (s *Site) Configure(app *apptest.App, more string) {
	text := fmt.Sprintf("listen: %s\nadmin_listen: %s\n%s\n", s.Listen, s.Admin, more)
	text += fmt.Sprintf("sources:\n  stripe:\n    provider: stripe\n    keys: {id: v1, secret: %s}\n", s.Secret)
	if app != nil {
		text += fmt.Sprintf("    deliver: {url: %q, secret: %q, concurrency: %d}\n",
			app.URL, apptest.Secret, Concurrency)
	}
	s.Write("postern.yaml", text+"    "+s.Settings+"\n")
}

// Concurrency is that of the destination that Configure writes.
const Concurrency = 8

// MasterKey is the setting that lets a site store keys.
const MasterKey = "master_key: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

// Command returns a command of the binary that has not been started.
func (s *Site) Command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.T.Context(), s.Binary, args...) //nolint:gosec // Our own binary.
	command.Dir, command.Env = s.Dir, append(os.Environ(), s.Env...)
	return command
}

// Run returns what a command printed, which must exit with that status.
func (s *Site) Run(status int, stdin, args string) string {
	s.T.Helper()
	command := s.Command(strings.Fields(args)...)
	command.Stdin = strings.NewReader(stdin)
	output, _ := command.CombinedOutput()
	if got := command.ProcessState.ExitCode(); got != status {
		s.T.Fatalf("postern %s: exit status %d, want %d:\n%s", args, got, status, output)
	}
	return string(output)
}

// Await runs a command until what it prints matches, and returns that.
func (s *Site) Await(pattern, args string) (output string) {
	s.T.Helper()
	defer func() {
		if s.T.Failed() {
			s.T.Log(output)
		}
	}()
	testenv.Eventually(s.T, pattern, func() bool {
		output = s.Run(0, "", args)
		return regexp.MustCompile(pattern).MatchString(output)
	})
	return output
}

// Start runs the gateway with those arguments, and waits until it is ready.
func (s *Site) Start(args ...string) {
	s.T.Helper()
	s.Output = new(testenv.Log)
	command := s.Command(args...)
	command.Stdout, command.Stderr = s.Output, s.Output
	s.Launch(command)
}

// Launch is Start for a command that the caller has prepared.
func (s *Site) Launch(command *exec.Cmd) {
	s.T.Helper()
	testenv.Check(s.T, command.Start())
	s.T.Cleanup(func() { _ = command.Wait() }) // The test's context has ended it.
	s.Process = command
	testenv.Eventually(s.T, "the gateway", func() bool { return s.Get("/readyz").Status == http.StatusOK })
}

// Stop sends the gateway a signal, and returns its exit status.
func (s *Site) Stop(signal syscall.Signal) int {
	testenv.Check(s.T, s.Process.Process.Signal(signal))
	_ = s.Process.Wait() // The status says the same.
	s.Transport.CloseIdleConnections()
	return s.Process.ProcessState.ExitCode()
}

// AwaitOutput waits until the gateway has printed the text.
func (s *Site) AwaitOutput(text string) {
	s.T.Helper()
	testenv.Eventually(s.T, text, func() bool { return strings.Contains(s.Output.String(), text) })
}

// Get asks the admin address for a path. It returns the zero Answer if there was no answer.
func (s *Site) Get(path string) testenv.Answer {
	answer, _ := testenv.Do(s.T.Context(), s.Transport, http.MethodGet, "http://"+s.Admin+path, nil, nil)
	return answer
}

// Post signs and sends a callback. It returns the zero Answer if there was no answer.
func (s *Site) Post(body string) testenv.Answer { return s.PostAs(s.Sign(body), body) }

// PostAs is Post with the caller's own header.
func (s *Site) PostAs(header http.Header, body string) testenv.Answer {
	answer, _ := testenv.Do(s.T.Context(), s.Transport, http.MethodPost, s.URL, header.Clone(), strings.NewReader(body))
	return answer
}

// Sign returns the header of a callback that is signed with the site's secret.
func (s *Site) Sign(body string) http.Header { return Sign(s.Secret, 0, body) }

// Sign signs with Stripe's own SDK, by a clock that is off by that much.
func Sign(secret string, offset time.Duration, body string) http.Header {
	signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{
		Payload: []byte(body), Secret: secret, Timestamp: time.Now().Add(offset),
	})
	return testenv.Header("Stripe-Signature", signed.Header, "Content-Type", "application/json")
}

// AwaitDrained waits until the destination that Configure writes has no backlog.
func (s *Site) AwaitDrained() {
	s.T.Helper()
	const drained = `postern_delivery_backlog{destination="app",source="stripe"} 0` + "\n"
	testenv.Eventually(s.T, "an empty backlog", func() bool {
		return strings.Contains(s.Get("/metrics").Body, drained)
	})
}

// Event returns the body of a Stripe event. Each four in a row are about one charge.
func Event(n int) string {
	return fmt.Sprintf(`{"id":"evt_%d","type":"charge.updated","data":{"object":{"id":"ch_%d"}},"pad":"%s"}`,
		n, n/4, strings.Repeat("x", 900))
}
