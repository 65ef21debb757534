package httpserver

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"
)

// A listener at its limit dismisses the connection that has gone longest without
// a request. Refusing the new one would let idle strangers lock providers out.
// One whose request is whole and being served is never dismissed.
type listener struct {
	net.Listener
	tls *tls.Config

	mu sync.Mutex
	// unserved holds the *conn that may be dismissed, least recently used first.
	unserved list.List
	// Those that are open and have been dismissed are leaving.
	open, leaving int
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
	c.place = l.unserved.PushBack(c)
	if l.open++; l.open-l.leaving > maxConnections {
		oldest := l.unserved.Remove(l.unserved.Front()).(*conn)
		oldest.dismiss()
		if l.leaving++; l.leaving > maxLeaving {
			_ = oldest.raw.Close() // Its goroutine notices and cleans up.
		}
	}
	return c, nil
}

// touch makes a connection the last to be dismissed.
func (l *listener) touch(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unserved.Remove(c.place); !c.dismissed.Load() && !c.closed {
		c.place = l.unserved.PushBack(c)
	}
}

// spare keeps a connection until the next touch, unless it is too late.
func (l *listener) spare(c *conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unserved.Remove(c.place)
	return !c.dismissed.Load()
}

func (l *listener) forget(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.closed {
		return
	}
	l.unserved.Remove(c.place)
	if c.closed, l.open = true, l.open-1; c.dismissed.Load() {
		l.leaving--
	}
}
