package httpserver

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestNoRequestGoesUnansweredPastTheLimit(t *testing.T) {
	server := testenv.Must(Listen(t.Context(), "127.0.0.1:0", nil))(t)
	entered, release := make(chan struct{}), make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := server.Run(ctx, ctx, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			select {
			case entered <- struct{}{}:
				<-release
			case <-release:
			}
		}), slog.New(slog.DiscardHandler)); err != nil {
			t.Error(err)
		}
	})
	send := func(text string) net.Conn {
		conn := testenv.Must(new(net.Dialer).DialContext(ctx, "tcp", server.Addr()))(t)
		t.Cleanup(func() { _ = conn.Close() })
		testenv.Must(io.WriteString(conn, text))(t)
		return conn
	}
	want := func(what string, conn net.Conn, status int) {
		t.Helper()
		reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatalf("%s: %v", what, err)
		}
		defer reply.Body.Close()
		if reply.StatusCode != status || (reply.Header.Get("Retry-After") != "") != (status == http.StatusServiceUnavailable) {
			t.Fatalf("%s got %d and %v, want %d", what, reply.StatusCode, reply.Header, status)
		}
	}

	const request = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	var waiting []net.Conn
	fill := func(upTo int) {
		for len(waiting) < upTo {
			waiting = append(waiting, send(request))
			<-entered
		}
	}
	// An idle connection has longer than this test takes.
	idle := send(request)
	<-entered
	release <- struct{}{}
	want("the first request", idle, http.StatusOK)
	fill(maxConnections)
	want("the idle connection", idle, http.StatusServiceUnavailable)
	testenv.Eventually(t, "its end", func() bool {
		server.listener.mu.Lock()
		defer server.listener.mu.Unlock()
		return server.listener.leaving == 0
	})

	fill(maxConnections + maxLeaving)
	want("one too many", send(request), http.StatusServiceUnavailable)
	close(release)
	for _, conn := range waiting {
		want("a request that was being served", conn, http.StatusOK)
	}
}
