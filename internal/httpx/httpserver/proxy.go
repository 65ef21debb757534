package httpserver

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"

	"github.com/pires/go-proxyproto"

	"github.com/postern/postern/internal/httpx/clientip"
)

// A ProxyPolicy decides about connections that begin with a header of the PROXY protocol. Connections without one are
// always served, because many health checks send none.
type ProxyPolicy struct {
	// Allow returns nil if the peer may send the header, or else the reason why not.
	Allow func(peer netip.Addr) error
	// Refused is told of each connection that is closed because of its header. It must not block.
	Refused func(peer netip.Addr, cause error)
}

// UseProxyProtocol makes the server look for PROXY headers. Call it before Run.
func (s *Server) UseProxyProtocol(policy ProxyPolicy) { s.listener.proxies = &policy }

// A proxiedConn takes the PROXY header off the start of a connection, below TLS. It does so in the first Read, and not
// in Accept. So the header has the same deadline as the first request's headers, and its connection can be evicted.
type proxiedConn struct {
	net.Conn
	policy *ProxyPolicy
	// The first Read sets started and the other fields.
	started bool
	// reader holds what was read beyond the header. It is nil once that has been passed on.
	reader *bufio.Reader
	err    error
	// hasHeader may be set without sender: a proxy says LOCAL, UNKNOWN or UNSPEC for its own checks, and for senders that
	// have no IP address.
	hasHeader bool
	sender    string
}

// maxLine is the length of the longest header of version 1. The library limits version 2 to 4 KiB.
const maxLine = 107

func (c *proxiedConn) Read(p []byte) (int, error) {
	if !c.started {
		// The buffer is as large as that of net/http, so that a request without a header takes no extra system call.
		c.started, c.reader = true, bufio.NewReader(c.Conn)
		c.err = c.start()
	}
	switch {
	case c.err != nil:
		return 0, c.err
	case c.reader != nil && c.reader.Buffered() > 0:
		return c.reader.Read(p)
	}
	c.reader = nil
	return c.Conn.Read(p)
}

func (c *proxiedConn) start() (err error) {
	c.hasHeader, err = startsWithSignature(c.reader)
	if !c.hasHeader {
		return err
	}
	peer := clientip.Parse(c.RemoteAddr().String())
	err = c.policy.Allow(peer)
	if err == nil {
		err = c.readHeader()
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return os.ErrDeadlineExceeded
	}
	c.policy.Refused(peer, err)
	// The fault is in our settings or the proxy's, and several providers never retry a 4xx.
	return refuse(c.Conn, "503 Service Unavailable\r\nRetry-After: "+retryAfter, "the PROXY header is not accepted")
}

// startsWithSignature waits for no more bytes than it needs to decide.
func startsWithSignature(r *bufio.Reader) (bool, error) {
	for n := 1; ; n++ {
		start, err := r.Peek(n)
		switch {
		case err != nil:
			return false, err
		case bytes.Equal(start, proxyproto.SIGV1), bytes.Equal(start, proxyproto.SIGV2):
			return true, nil
		case !bytes.HasPrefix(proxyproto.SIGV1, start) && !bytes.HasPrefix(proxyproto.SIGV2, start):
			return false, nil
		}
	}
}

func (c *proxiedConn) readHeader() error {
	// The library refuses a line that arrives in parts. The signature of version 2 has a line feed too.
	for n := 1; n <= maxLine; n++ {
		start, err := c.reader.Peek(n)
		if err != nil {
			return fmt.Errorf("the header is incomplete: %w", err)
		}
		if start[n-1] == '\n' {
			break
		}
	}
	if skipped, err := c.skipUnspecified(); skipped || err != nil {
		return err
	}
	header, err := proxyproto.Read(c.reader)
	if err != nil {
		return fmt.Errorf("the header cannot be read: %w", err)
	}
	if source, _, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		c.sender = source.String()
	}
	return nil
}

// skipUnspecified passes over a header of version 2 that says PROXY and UNSPEC. That is version 1's UNKNOWN, but the
// library refuses it.
func (c *proxiedConn) skipUnspecified() (skipped bool, err error) {
	if first, _ := c.reader.Peek(1); first[0] != proxyproto.SIGV2[0] {
		return false, nil
	}
	// The signature is followed by the command, the family and the length of the rest.
	const fixedBytes = 16
	start, err := c.reader.Peek(fixedBytes)
	if err == nil && start[12] == byte(proxyproto.PROXY) && start[13] == byte(proxyproto.UNSPEC) {
		skipped = true
		_, err = c.reader.Discard(fixedBytes + int(binary.BigEndian.Uint16(start[14:])))
	}
	if err != nil {
		return false, fmt.Errorf("the header is incomplete: %w", err)
	}
	return skipped, nil
}

// withSender gives a request the address that the header names. It may change r.
func (c *proxiedConn) withSender(r *http.Request) *http.Request {
	switch {
	case c.sender != "":
		r.RemoteAddr = c.sender
	case c.hasHeader:
		return clientip.Relayed(r)
	}
	return r
}

func (c *proxiedConn) CloseWrite() error { return closeWrite(c.Conn) }
