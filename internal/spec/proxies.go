package spec

import (
	"strings"

	"golang.org/x/net/http/httpguts"
)

func (c checker) proxies(g *Gateway) {
	c.at("trusted_proxies").networks(g.TrustedProxies)
	for i, network := range g.TrustedProxies {
		if network.Bits() == 0 {
			c.at("trusted_proxies").item(i, "").warnf("trusts every peer as a proxy; list only your own proxies")
		}
	}
	const needsProxies = "needs trusted proxies, because anyone could send it; list your proxies in trusted_proxies"
	if g.ProxyProtocol && len(g.TrustedProxies) == 0 {
		c.at("proxy_protocol").refusef(needsProxies)
	}
	switch header := c.at("client_ip_header"); {
	case g.ClientIPHeader == "":
	case !httpguts.ValidHeaderFieldName(g.ClientIPHeader):
		header.refusef("must be the name of one header, such as CF-Connecting-IP")
	case len(g.TrustedProxies) == 0:
		header.refusef(needsProxies)
	case strings.Contains(g.ClientIPHeader, "_"):
		header.warnf("has an underscore; write the name as the proxy sends it, such as CF-Connecting-IP")
	}
}
