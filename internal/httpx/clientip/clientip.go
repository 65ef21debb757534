// Package clientip finds the address of a request's sender behind the operator's own proxies.
package clientip

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/realclientip/realclientip-go"
)

// A Finder knows the trusted proxies, and the header in which they name a sender. The zero value trusts no proxy.
type Finder struct {
	trusted []netip.Prefix
	header  string
	// chain is nil if the header names only the sender, and not each proxy on the way.
	chain realclientip.Strategy
}

// New returns a finder. An empty header means X-Forwarded-For.
func New(trusted []netip.Prefix, header string) Finder {
	f := Finder{trusted: trusted, header: http.CanonicalHeaderKey(cmp.Or(header, "X-Forwarded-For"))}
	if f.header != "X-Forwarded-For" && f.header != "Forwarded" {
		return f
	}
	networks := make([]net.IPNet, len(trusted))
	for i, p := range trusted {
		networks[i] = net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
	}
	// The header is read from the right, because a sender can put anything on the left.
	f.chain = realclientip.Must(realclientip.NewRightmostTrustedRangeStrategy(f.header, networks))
	return f
}

// Trusts reports whether a peer is one of the proxies.
func Trusts(proxies []netip.Prefix, peer netip.Addr) bool {
	return slices.ContainsFunc(proxies, func(network netip.Prefix) bool { return network.Contains(peer) })
}

// Sender returns the address of a request's sender. That is the peer, unless the peer is a trusted proxy and its header
// holds an address.
func (f Finder) Sender(r *http.Request) netip.Addr {
	peer := Parse(r.RemoteAddr) // The zero address is in no range.
	if !Trusts(f.trusted, peer) || r.Context().Value(relayedKey{}) != nil {
		return peer
	}
	return cmp.Or(Parse(f.named(r)), peer)
}

func (f Finder) named(r *http.Request) string {
	if f.chain != nil {
		return f.chain.ClientIP(r.Header, r.RemoteAddr)
	}
	// A proxy that adds its value, and does not replace the sender's, puts it last.
	all := strings.Join(r.Header[f.header], ",")
	return strings.TrimSpace(all[strings.LastIndexByte(all, ',')+1:])
}

// Parse reads an address with or without a port. It returns the zero address for any other text.
func Parse(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(text)
	}
	return addr.Unmap().WithZone("")
}

type relayedKey struct{}

// Relayed marks a request whose peer is a proxy that may have passed on the bytes of an unknown sender. Its headers are
// then that sender's own, and [Finder.Sender] does not believe them.
func Relayed(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), relayedKey{}, true))
}
