package httpserver

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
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
	evictions     *rate.Limiter
}

func newListener(bound net.Listener) *listener {
	return &listener{Listener: bound, evictions: rate.NewLimiter(evictionRate, evictionBurst)}
}

// Accept leaves new connections in the kernel's queue while evictions come too fast. Otherwise senders that come back at
// once would evict each connection before its request has been read.
func (l *listener) Accept() (net.Conn, error) {
	c, hasEvicted, err := l.admit()
	if err != nil {
		return nil, err
	}
	if hasEvicted {
		time.Sleep(l.evictions.Reserve().Delay())
	}
	return c, nil
}

func (l *listener) admit() (_ *conn, hasEvicted bool, _ error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, false, err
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
	hasEvicted = l.open-l.leaving > maxConnections
	if hasEvicted {
		oldest := l.evictable.Remove(l.evictable.Front()).(*conn)
		oldest.evict()
		l.leaving++
		if l.leaving > maxEvicted {
			_ = oldest.raw.Close() // Its goroutine notices and cleans up.
		}
	}
	return c, hasEvicted, nil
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
