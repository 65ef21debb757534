package httpserver

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"
)

// A listener at its limit dismisses the connection that has gone longest without
// a request. Refusing the new one would let idle strangers lock providers out.
//
// A dismissed connection leaves at once unless its request is whole and being
// served. So only requests that wait for us can crowd out a new connection.
type listener struct {
	net.Listener
	tls *tls.Config

	mu    sync.Mutex
	conns list.List // of *conn, least recently used first
	// leaving counts those that are dismissed and still open.
	leaving int
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw, raw: raw, listener: l}
		if l.tls != nil {
			c.Conn = tls.Server(raw, l.tls)
		}
		if c.expectHeaders(); l.admit(c) {
			return c, nil
		}
		_ = raw.Close()
	}
}

// admit returns false if there is not even room to tell the connection so.
func (l *listener) admit(c *conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns.Len() >= maxConnections && l.leaving >= maxRefusing {
		return false
	}
	if c.place = l.conns.PushBack(c); l.conns.Len() > maxConnections {
		place := l.conns.Front()
		if l.leaving++; l.leaving > maxLeaving {
			place = c.place
		}
		l.conns.Remove(place).(*conn).dismiss()
	}
	return true
}

func (l *listener) touch(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns.MoveToBack(c.place)
}

func (l *listener) forget(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns.Remove(c.place); c.dismissed.Load() && !c.closed {
		l.leaving--
	}
	c.closed = true
}
