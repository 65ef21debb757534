package testenv

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A Redis is a redis-server that belongs to one test.
type Redis struct {
	Address, URL string
	// TLSPort is set by NewTLSRedis.
	TLSPort string

	t        testing.TB
	password string
	args     []string
	process  *exec.Cmd
}

// NewRedis starts a server with those lines of configuration. It saves nothing unless it is told to.
func NewRedis(t testing.TB, settings ...string) *Redis {
	t.Helper()
	dir := t.TempDir()
	r := &Redis{t: t, Address: FreeAddress(t), args: []string{filepath.Join(dir, "redis.conf")}}
	r.URL = "redis://" + r.Address
	for _, setting := range settings {
		if password, ok := strings.CutPrefix(setting, "requirepass "); ok {
			r.password = password
		}
	}
	if len(settings) > 0 && strings.HasPrefix(settings[0], "sentinel ") {
		r.args = append(r.args, "--sentinel")
	} else {
		settings = append(settings, `save ""`, "repl-diskless-sync-delay 0")
	}
	text := fmt.Appendf(nil, "bind 127.0.0.1\nport %s\ndir %q\n%s\n", r.Port(), dir, strings.Join(settings, "\n"))
	Check(t, os.WriteFile(r.args[0], text, 0o600))
	r.Start()
	t.Cleanup(r.Kill)
	return r
}

// NewTLSRedis starts a server that also takes TLS, with a certificate for one host.
// Replicas and sentinels reach each other by TLS.
func NewTLSRedis(t testing.TB, ca *CA, host string, settings ...string) *Redis {
	t.Helper()
	port := strings.TrimPrefix(FreeAddress(t), "127.0.0.1:")
	certFile, keyFile := ca.Issue(host)
	r := NewRedis(t, append(settings, "tls-port "+port, "tls-replication yes", "tls-auth-clients no",
		"tls-cert-file "+certFile, "tls-key-file "+keyFile, "tls-ca-cert-file "+ca.File)...)
	r.TLSPort = port
	return r
}

// Port returns the server's port.
func (r *Redis) Port() string { return strings.TrimPrefix(r.Address, "127.0.0.1:") }

// Start starts a server that has been killed.
func (r *Redis) Start() {
	r.t.Helper()
	program := Program(r.t, cmp.Or(os.Getenv("POSTERN_TEST_REDIS"), "redis-server"))
	r.process = exec.CommandContext(r.t.Context(), program, r.args...) //nolint:gosec // The test's own arguments.
	Check(r.t, r.process.Start())
	Eventually(r.t, "redis-server", func() bool { return r.Do("PING") == "+PONG" })
	logServer(r.t, r.version())
}

func (r *Redis) version() string {
	field := func(name string) string {
		_, rest, _ := strings.Cut(r.Do("INFO server"), name+":")
		value, _, _ := strings.Cut(rest, "\r")
		return value
	}
	// Valkey gives a redis_version too.
	if version := field("valkey_version"); version != "" {
		return "Valkey " + version
	}
	return "Redis " + field("redis_version")
}

// CopyOnce makes the server a replica until it has the master's data, and then promotes it.
func (r *Redis) CopyOnce(master *Redis) {
	r.t.Helper()
	r.Do("REPLICAOF 127.0.0.1 " + master.Port())
	Eventually(r.t, "replication", func() bool { return strings.Contains(r.Do("INFO"), "master_link_status:up") })
	r.Do("REPLICAOF NO ONE")
}

// Signal sends the server a signal.
func (r *Redis) Signal(signal os.Signal) { Check(r.t, r.process.Process.Signal(signal)) }

// Kill ends the server at once.
func (r *Redis) Kill() {
	_ = r.process.Process.Kill() // It may have ended already.
	_ = r.process.Wait()
}

// Do runs an inline command. It returns a bulk reply, or the first line of any other reply, or "" if there is no reply.
func (r *Redis) Do(command string) string {
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.Address)
	if err != nil {
		return ""
	}
	defer func() { _ = conn.Close() }()
	reply := bufio.NewReader(conn)
	if r.password != "" {
		fmt.Fprintf(conn, "AUTH %s\r\n", r.password)
		_, _ = reply.ReadString('\n') // A refusal shows in the command's reply too.
	}
	fmt.Fprintf(conn, "%s\r\n", command)
	line, _ := reply.ReadString('\n')
	line = strings.TrimSpace(line)
	if size, err := strconv.ParseInt(strings.TrimPrefix(line, "$"), 10, 64); err == nil {
		bulk, _ := io.ReadAll(io.LimitReader(reply, size))
		return string(bulk)
	}
	return line
}
