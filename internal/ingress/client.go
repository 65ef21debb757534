package ingress

import (
	"net"
	"net/http"
	"net/netip"
	"slices"

	"github.com/realclientip/realclientip-go"
)

// proxies finds the address of a request's sender behind the operator's own proxies.
type proxies struct {
	trusted  []netip.Prefix
	strategy realclientip.Strategy
}

func newProxies(trusted []netip.Prefix) proxies {
	networks := make([]net.IPNet, len(trusted))
	for i, p := range trusted {
		networks[i] = net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
	}
	// The header is read from the right, because a sender can put anything on the left.
	strategy := realclientip.Must(realclientip.NewRightmostTrustedRangeStrategy("X-Forwarded-For", networks))
	return proxies{trusted, strategy}
}

// ClientIP returns the function that finds the address of a request's sender, behind the trusted proxies.
func ClientIP(trusted []netip.Prefix) func(*http.Request) netip.Addr {
	return newProxies(trusted).clientIP
}

func (p proxies) clientIP(r *http.Request) netip.Addr {
	peerAndPort, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is in no range.
	peer := plain(peerAndPort.Addr())
	if !slices.ContainsFunc(p.trusted, func(network netip.Prefix) bool { return network.Contains(peer) }) {
		return peer
	}
	if forwarded, err := netip.ParseAddr(p.strategy.ClientIP(r.Header, r.RemoteAddr)); err == nil {
		return plain(forwarded)
	}
	return peer
}

func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
