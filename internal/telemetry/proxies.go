package telemetry

import "net/netip"

// ProxyHeaderRefused reports a connection that was closed because of its header of the PROXY protocol.
func (t *Telemetry) ProxyHeaderRefused(peer netip.Addr, cause error) {
	if t.sampler("", "proxy_header").allow() {
		t.Log.Warn("refused a connection with a PROXY protocol header",
			"remote_addr", peer.String(), "detail", shorten(cause.Error()))
	}
}
