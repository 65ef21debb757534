package httpserver

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"
)

// A listener at its limit evicts the connection that has gone longest without a request. If it refused the new one,
// idle connections could lock providers out. It never evicts a connection whose complete request is being served.
type listener struct {
	net.Listener
	tls *tls.Config
	// proxies is nil if the server does not look for PROXY headers.
	proxies *ProxyPolicy

	mu sync.Mutex
	// evictable holds the *conn that may be evicted, least recently used first.
	evictable list.List
	// leaving counts the open connections that have been evicted.
	open, leaving int
}

func (l *listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, raw: raw, listener: l}
	if l.proxies != nil {
		c.proxied = &proxiedConn{Conn: raw, policy: l.proxies}
		c.Conn = c.proxied
	}
	if l.tls != nil {
		c.Conn = tls.Server(c.Conn, l.tls)
	}
	c.expectHeaders()

	l.mu.Lock()
	defer l.mu.Unlock()
	c.place = l.evictable.PushBack(c)
	l.open++
	if l.open-l.leaving > maxConnections {
		oldest := l.evictable.Remove(l.evictable.Front()).(*conn)
		oldest.evict()
		l.leaving++
		if l.leaving > maxEvicted {
			_ = oldest.raw.Close() // Its goroutine notices and cleans up.
		}
	}
	return c, nil
}

// touch makes a connection the last to be evicted.
func (l *listener) touch(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.evictable.Remove(c.place)
	if !c.evicted.Load() && !c.closed {
		c.place = l.evictable.PushBack(c)
	}
}

// protect keeps a connection from being evicted until the next touch. It returns false if that is too late.
func (l *listener) protect(c *conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.evictable.Remove(c.place)
	return !c.evicted.Load()
}

func (l *listener) forget(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.closed {
		return
	}
	l.evictable.Remove(c.place)
	c.closed = true
	l.open--
	if c.evicted.Load() {
		l.leaving--
	}
}
