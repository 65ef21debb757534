package spec

import (
	"net/netip"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Proxies says who may name the sender of a request, and how. [Gateway] explains the fields for the public listeners.
type Proxies struct {
	Trusted  []netip.Prefix
	Header   string
	Protocol bool
}

// PublicProxies returns the proxies of the public address and the guarded APIs.
func (g *Gateway) PublicProxies() Proxies {
	return Proxies{Trusted: g.TrustedProxies, Header: g.ClientIPHeader, Protocol: g.ProxyProtocol}
}

func (c checker) proxies(g *Gateway) {
	c.proxiesOf("", g.PublicProxies())
	c.proxiesOf("admin_", g.AdminProxies)
}

// proxiesOf checks the settings whose names have that prefix.
func (c checker) proxiesOf(prefix string, p Proxies) {
	list := prefix + "trusted_proxies"
	c.at(list).networks(p.Trusted)
	for i, network := range p.Trusted {
		if network.Bits() == 0 {
			c.at(list).item(i, "").warnf("trusts every peer as a proxy; list only your own proxies")
		}
	}
	const needsProxies = "needs trusted proxies, because anyone could send it; list your proxies in %s"
	if p.Protocol && len(p.Trusted) == 0 {
		c.at(prefix+"proxy_protocol").refusef(needsProxies, list)
	}
	switch header := c.at(prefix + "client_ip_header"); {
	case p.Header == "":
	case !httpguts.ValidHeaderFieldName(p.Header):
		header.refusef("must be the name of one header, such as CF-Connecting-IP")
	case len(p.Trusted) == 0:
		header.refusef(needsProxies, list)
	case strings.Contains(p.Header, "_"):
		header.warnf("has an underscore; write the name as the proxy sends it, such as CF-Connecting-IP")
	}
}
