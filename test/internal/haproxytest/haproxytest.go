// Package haproxytest runs a real HAProxy on loopback.
package haproxytest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// A Proxy is one frontend with one server behind it.
type Proxy struct {
	// Mode is "http" or "tcp". The default is "http".
	Mode string
	// Bind holds the options of the frontend's bind line, such as the result of [TLS].
	Bind string
	// Server is the address to forward to, followed by any options: "127.0.0.1:8080 send-proxy-v2".
	Server string
	// Rules are further lines of configuration, such as "option forwardfor".
	Rules []string
}

// Start runs HAProxy until the test ends, and returns the frontend's address. The address takes connections at once.
func Start(t testing.TB, p Proxy) (address string) {
	t.Helper()
	program, err := exec.LookPath("/usr/sbin/haproxy") // Debian keeps it off the path.
	if err != nil {
		program = testenv.Program(t, "haproxy")
	}
	if p.Mode == "" {
		p.Mode = "http"
	}
	file := filepath.Join(t.TempDir(), "haproxy.cfg")
	text := fmt.Appendf(nil, configuration, p.Mode, p.Bind, strings.Join(p.Rules, "\n  "), p.Server)
	testenv.Check(t, os.WriteFile(file, text, 0o600))

	// HAProxy inherits a socket that is already listening, so there is no port to race for and no start to wait for.
	listener := testenv.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	defer func() { _ = listener.Close() }()
	socket := testenv.Must(listener.File())(t)
	defer func() { _ = socket.Close() }()

	var output bytes.Buffer
	process := exec.CommandContext(t.Context(), program, "-db", "-f", file) //nolint:gosec // The test's own arguments.
	process.ExtraFiles, process.Stdout, process.Stderr = []*os.File{socket}, &output, &output
	testenv.Check(t, process.Start())
	t.Cleanup(func() {
		_ = process.Wait() // The end of the test's context has killed it.
		if t.Failed() {
			t.Logf("haproxy:\n%s", &output)
		}
	})
	return listener.Addr().String()
}

const configuration = `global
  maxconn 256
  nbthread 1
  log stderr format short local0
listen front
  mode %s
  log global
  timeout connect 1m
  timeout client 2m
  timeout server 2m
  bind fd@3 %s
  %s
  server behind %s
`

// TLS returns the bind options for a certificate for 127.0.0.1 that the authority issues.
func TLS(t testing.TB, ca *testenv.CA) string {
	t.Helper()
	certFile, keyFile := ca.Issue("127.0.0.1")
	pair := append(testenv.Must(os.ReadFile(certFile))(t), testenv.Must(os.ReadFile(keyFile))(t)...)
	file := filepath.Join(t.TempDir(), "pair.pem")
	testenv.Check(t, os.WriteFile(file, pair, 0o600))
	return fmt.Sprintf("ssl crt %q", file)
}

// MutualTLS is like [TLS], and also demands a client certificate that the authority has issued.
func MutualTLS(t testing.TB, ca *testenv.CA) string {
	t.Helper()
	return fmt.Sprintf("%s ca-file %q verify required", TLS(t, ca), ca.File)
}
