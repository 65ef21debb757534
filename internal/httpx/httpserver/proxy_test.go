package httpserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// pipes is a listener in memory. Each write reaches the server by itself, and time is the test's.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return new(net.TCPAddr) }

// serveProxied returns the function that opens a connection and writes the parts to it.
func serveProxied(t *testing.T) (send func(parts ...string) net.Conn) {
	incoming := make(pipes)
	server := &Server{listener: newListener(incoming)}
	server.UseProxyProtocol(ProxyPolicy{
		Allow:   func(netip.Addr) error { return nil },
		Refused: func(netip.Addr, error) {},
	})
	//nolint:gosec // No browser reads it.
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	ended := make(chan error)
	go func() { ended <- server.Run(t.Context(), context.Background(), echo, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() { testenv.Check(t, <-ended) })
	return func(parts ...string) net.Conn {
		ours, theirs := net.Pipe()
		t.Cleanup(func() { _ = ours.Close() })
		incoming <- theirs
		for _, part := range parts {
			testenv.Must(io.WriteString(ours, part))(t)
		}
		return ours
	}
}

func answerOn(t *testing.T, conn net.Conn) testenv.Answer {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Check(t, err)
	defer response.Body.Close()
	return testenv.Answer{Status: response.StatusCode, Body: string(testenv.Must(io.ReadAll(response.Body))(t))}
}

func TestSlowProxyHeaderHoldsUpNobodyAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send, start := serveProxied(t), time.Now()
		slow := []net.Conn{send("PRO"), send("PROXY TCP4 "), send("\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c\x01")}

		const request = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
		whole := send("PR", "OXY TCP4 203.0.", "113.7 192.0.2.1 1 443\r", "\n", request)
		answerOn(t, whole).Want(t, http.StatusOK, "203.0.113.7:1")
		testenv.Must(io.WriteString(whole, request))(t)
		answerOn(t, whole).Want(t, http.StatusOK, "203.0.113.7:1")
		if waited := time.Since(start); waited != 0 {
			t.Errorf("a whole request waited for %v", waited)
		}

		for i, conn := range slow {
			if text, _ := io.ReadAll(conn); len(text) > 0 || time.Since(start) != headerTimeout {
				t.Errorf("connection %d ended after %v, with %q", i, time.Since(start), text)
			}
		}
	})
}

func TestUnfinishedProxyHeaderCountsAgainstTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send := serveProxied(t)
		oldest := send("PROXY TCP4 ")
		for range maxConnections {
			send("PROXY ")
		}
		answerOn(t, oldest).Want(t, http.StatusServiceUnavailable, tooMany+"\n")
	})
}
