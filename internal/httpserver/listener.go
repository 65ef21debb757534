package httpserver

import (
	"container/list"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A listener at its limit closes the connection that has gone longest without
// a request. Refusing the new one would let idle strangers lock providers out.
type listener struct {
	net.Listener
	tls *tls.Config

	mu    sync.Mutex
	conns list.List // of *conn, least recently used first
}

func (l *listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, raw: raw, listener: l}
	if l.tls != nil {
		c.Conn = tls.Server(raw, l.tls)
	}
	c.expectHeaders()

	l.mu.Lock()
	defer l.mu.Unlock()
	c.place = l.conns.PushBack(c)
	if l.conns.Len() > maxConnections {
		if oldest, ok := l.conns.Remove(l.conns.Front()).(*conn); ok {
			_ = oldest.raw.Close() // Its goroutine notices and cleans up.
		}
	}
	return c, nil
}

// A conn counts header lines. net/http limits only their bytes, and keeps a
// hundred bytes for each five-byte header of a request that never ends.
type conn struct {
	net.Conn
	raw      net.Conn
	listener *listener
	place    *list.Element

	inHeaders atomic.Bool
	// lines have ended so far, and the current one has text in it.
	lines   int
	hasText bool
}

func (c *conn) expectHeaders() {
	c.lines, c.hasText = 0, false
	c.inHeaders.Store(true)
}

func (c *conn) headersRead() {
	c.inHeaders.Store(false)
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	c.listener.conns.MoveToBack(c.place)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.inHeaders.Load() {
		return n, err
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

// refuse answers, and returns the kind of error after which net/http adds no
// answer of its own.
func refuse(c net.Conn, status, text string) error {
	_, _ = io.WriteString(c, "HTTP/1.1 "+status+"\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"+text+"\n")
	// Closing with bytes unread would reset the connection, and the answer
	// could be lost. The read deadline bounds this.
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
	c.listener.mu.Lock()
	c.listener.conns.Remove(c.place)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}
