package server

import (
	"errors"
	"net/netip"

	"github.com/postern/postern/internal/httpx/clientip"
	"github.com/postern/postern/internal/httpx/httpserver"
)

// proxyPolicy is for all listeners. It follows reloads, so each new connection is judged by the settings of its time.
func (g *Server) proxyPolicy() httpserver.ProxyPolicy {
	return httpserver.ProxyPolicy{Allow: g.allowProxyHeader, Refused: g.telemetry.ProxyHeaderRefused}
}

func (g *Server) allowProxyHeader(peer netip.Addr) error {
	c := g.Config()
	switch {
	case !c.ProxyProtocol:
		return errors.New("proxy_protocol is off; if this peer is your proxy, " +
			"set proxy_protocol: true and list the peer in trusted_proxies")
	case !clientip.Trusts(c.TrustedProxies, peer):
		return errors.New("this peer is not in trusted_proxies; if it is your proxy, add it")
	}
	return nil
}
