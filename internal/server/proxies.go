package server

import (
	"fmt"
	"net/netip"

	"github.com/postern/postern/internal/httpx/clientip"
	"github.com/postern/postern/internal/httpx/httpserver"
	"github.com/postern/postern/internal/spec"
)

// proxyPolicy follows reloads, so each new connection is judged by the settings of its time.
func (g *Server) proxyPolicy(listener *httpserver.Server) httpserver.ProxyPolicy {
	allow := func(peer netip.Addr) error {
		if listener == g.admin {
			return allowProxyHeader("admin_", g.Config().AdminProxies, peer)
		}
		return allowProxyHeader("", g.Config().PublicProxies(), peer)
	}
	return httpserver.ProxyPolicy{Allow: allow, Refused: g.telemetry.ProxyHeaderRefused}
}

// allowProxyHeader names the settings with their prefix.
func allowProxyHeader(prefix string, proxies spec.Proxies, peer netip.Addr) error {
	switch {
	case !proxies.Protocol:
		return fmt.Errorf("%[1]sproxy_protocol is off; if this peer is your proxy, "+
			"set %[1]sproxy_protocol: true and list the peer in %[1]strusted_proxies", prefix)
	case !clientip.Trusts(proxies.Trusted, peer):
		return fmt.Errorf("this peer is not in %strusted_proxies; if it is your proxy, add it", prefix)
	}
	return nil
}
