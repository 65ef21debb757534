package httpserver

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/testenv"
)

func serve(t *testing.T, certificate func() *tls.Certificate, handler http.HandlerFunc) *Server {
	server := testenv.Must(Listen(t.Context(), "127.0.0.1:0", certificate))(t)
	ended := make(chan error)
	go func() { ended <- server.Run(t.Context(), t.Context(), handler, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() { testenv.Check(t, <-ended) })
	return server
}

func TestNoRequestGoesUnansweredPastTheLimit(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	server := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		select {
		case entered <- struct{}{}:
			<-release
		case <-release:
		}
		if err != nil || r.Context().Err() != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	send := func(text string) net.Conn {
		conn := testenv.Must(new(net.Dialer).DialContext(t.Context(), "tcp", server.Addr()))(t)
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
		asksForRetry := reply.Header.Get("Retry-After") != ""
		if reply.StatusCode != status || asksForRetry != (status == http.StatusServiceUnavailable) {
			t.Fatalf("%s got %d and %v, want %d", what, reply.StatusCode, reply.Header, status)
		}
	}

	const request = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	// An idle connection has longer than this test takes.
	idle := send(request)
	<-entered
	release <- struct{}{}
	want("the first request", idle, http.StatusOK)
	waiting := make([]net.Conn, maxConnections)
	for i := range waiting {
		waiting[i] = send([]string{request, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}"}[i%2])
		<-entered
	}
	want("the idle connection", idle, http.StatusServiceUnavailable)
	want("one too many", send(request), http.StatusServiceUnavailable)
	close(release)
	for _, conn := range waiting {
		want("a request that was being served", conn, http.StatusOK)
	}
	want("a later request", send(request), http.StatusOK)
}

func TestHandlerKnowsOfTLS(t *testing.T) {
	// It is here for its certificate, and a client that trusts that.
	model := httptest.NewTLSServer(nil)
	defer model.Close()
	server := serve(t, func() *tls.Certificate { return &model.TLS.Certificates[0] },
		func(w http.ResponseWriter, r *http.Request) {
			if r.TLS != nil {
				fmt.Fprint(w, "secure")
			}
		})
	testenv.Must(testenv.Do(t.Context(), model.Client().Transport, http.MethodGet, "https://"+server.Addr(), nil,
		nil))(t).Want(t, http.StatusOK, "secure")
}

func TestAFloodLeavesANewConnectionTimeForItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send := serveProxied(t)
		flood := func() {
			for range maxConnections {
				send()
			}
		}
		flood()
		provider := send()
		var flooder sync.WaitGroup
		flooder.Go(flood)
		defer flooder.Wait()
		time.Sleep(time.Second / 2)
		testenv.Must(io.WriteString(provider, "PROXY TCP4 192.0.2.1 192.0.2.2 7 443\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n"))(t)
		answerOn(t, provider).Want(t, http.StatusOK, "192.0.2.1:7")
	})
}
