// Package httpserver serves HTTP/1.1 to untrusted clients. It limits their connections, their time and their headers.
package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	maxConnections = 2048
	// Up to maxEvicted more connections may be open after their eviction. Each has evictionGrace to get its 503.
	maxEvicted    = 2048
	evictionGrace = 100 * time.Millisecond
	// At most evictionRate connections are evicted in a second, after the first evictionBurst.
	evictionRate, evictionBurst = 2000, 256

	// net/http allows 4 KiB beyond maxHeaderBytes.
	maxHeaderBytes = 16 << 10
	maxHeaderLines = 128

	headerTimeout = 5 * time.Second
	// readTimeout covers a whole request, unless its handler extends it.
	readTimeout  = 10 * time.Second
	writeTimeout = 2 * time.Minute
	// idleTimeout is above the 60 s of common load balancers, so they send no request into a closing connection.
	idleTimeout = 75 * time.Second
)

// A Server is a bound address.
type Server struct{ listener *listener }

// Listen binds an address. If certificate is not nil, the server uses TLS, and calls it at each handshake.
func Listen(ctx context.Context, address string, certificate func() *tls.Certificate) (*Server, error) {
	var config net.ListenConfig
	bound, err := config.Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	l := newListener(bound)
	if certificate != nil {
		l.tls = &tls.Config{
			MinVersion:     tls.VersionTLS12,
			NextProtos:     []string{"http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil },
		}
	}
	return &Server{listener: l}, nil
}

// Addr returns the address with its real port.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close releases the address of a server that will not run.
func (s *Server) Close() error { return s.listener.Close() }

type connKey struct{}

// Run serves until stop ends. Requests in progress may then finish until abort ends.
func (s *Server) Run(stop, abort context.Context, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Context().Value(connKey{}).(*conn).serve(w, r, handler)
		}),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if c, ok := c.(*conn); ok && state == http.StateIdle {
				c.expectHeaders()
			}
		},
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelError),
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(s.listener) }()
	select {
	case err := <-served:
		return errors.Join(err, server.Close())
	case <-stop.Done():
	}
	if server.Shutdown(abort) != nil {
		log.Warn("closing connections that did not finish in time", "listen", s.Addr())
		_ = server.Close() // The listener is closed already.
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
