package httpserver

import (
	"container/list"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

const (
	tooMany    = "too many connections"
	retryAfter = "5"
)

// A conn counts header lines. net/http limits only their bytes, and keeps a hundred bytes for each five-byte header of
// a request that never ends.
type conn struct {
	net.Conn
	raw      net.Conn
	listener *listener
	// proxied is nil if the server does not look for PROXY headers.
	proxied *proxiedConn
	// The listener's lock guards these.
	place  *list.Element
	closed bool

	evicted, inHeaders atomic.Bool
	// lines counts the complete header lines. hasText is set if the current line is not empty.
	lines   int
	hasText bool
}

func (c *conn) expectHeaders() {
	c.lines, c.hasText = 0, false
	c.inHeaders.Store(true)
}

// serve passes on a request whose headers have been read.
func (c *conn) serve(w http.ResponseWriter, r *http.Request, handler http.Handler) {
	c.inHeaders.Store(false)
	c.listener.touch(c)
	defer c.listener.touch(c)
	// The request is copied, because net/http checks the type of the original's body.
	r = new(*r)
	if c.proxied != nil {
		r = c.proxied.withSender(r)
	}
	if secure, ok := c.Conn.(*tls.Conn); ok {
		r.TLS = new(secure.ConnectionState())
	}
	if r.Body != http.NoBody {
		r.Body = &watchedBody{ReadCloser: r.Body, conn: c}
	} else if !c.listener.protect(c) {
		w.Header().Set("Retry-After", retryAfter)
		http.Error(w, tooMany, http.StatusServiceUnavailable)
		return
	}
	handler.ServeHTTP(w, r)
}

// A watchedBody returns io.EOF only if its connection can be protected until the answer is written.
type watchedBody struct {
	io.ReadCloser
	conn *conn
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF && !b.conn.listener.protect(b.conn) {
		return 0, os.ErrDeadlineExceeded
	}
	return n, err
}

// evict ends all reading, and leaves a moment to answer.
func (c *conn) evict() {
	c.evicted.Store(true)
	_ = c.raw.SetReadDeadline(time.Now())
	_ = c.raw.SetWriteDeadline(time.Now().Add(evictionGrace))
}

func (c *conn) Write(p []byte) (int, error) {
	if c.evicted.Load() {
		_ = c.raw.SetWriteDeadline(time.Now().Add(evictionGrace))
	}
	return c.Conn.Write(p)
}

func (c *conn) Read(p []byte) (n int, err error) {
	err = os.ErrDeadlineExceeded
	if !c.evicted.Load() {
		n, err = c.Conn.Read(p)
	}
	if !c.inHeaders.Load() {
		return n, err
	}
	if err != nil && c.evicted.Load() {
		// Its sender may have a request on the way.
		_ = c.raw.SetDeadline(time.Now().Add(evictionGrace))
		return 0, refuse(c.Conn, "503 Service Unavailable\r\nRetry-After: "+retryAfter, tooMany)
	}
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		return 0, refuse(c.raw, "400 Bad Request", "this address speaks HTTPS")
	}
	for _, b := range p[:n] {
		switch {
		case b == '\r':
		case b != '\n':
			c.hasText = true
		case !c.hasText && c.lines > 0:
			c.inHeaders.Store(false)
			return n, err
		case c.lines > maxHeaderLines:
			return 0, refuse(c.Conn, "431 Request Header Fields Too Large", "too many headers")
		case c.hasText:
			c.lines, c.hasText = c.lines+1, false
		}
	}
	return n, err
}

// refuse writes an answer, and returns the kind of error after which net/http adds no answer of its own.
func refuse(c net.Conn, status, text string) error {
	_, _ = io.WriteString(c, "HTTP/1.1 "+status+"\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"+text+"\n")
	// Closing with bytes unread would reset the connection, and the answer could be lost. The read deadline bounds
	// this.
	_ = closeWrite(c)
	_, _ = io.CopyN(io.Discard, c, 256<<10)
	_ = c.Close()
	return &net.OpError{Op: "read", Err: errors.New(text)}
}

// CloseWrite lets net/http get a refusal through to a peer that is still sending.
func (c *conn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	c.listener.forget(c)
	return c.Conn.Close()
}
