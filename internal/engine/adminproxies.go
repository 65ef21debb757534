package engine

import (
	"cmp"
	"net/http"
	"net/netip"
	"sync"

	"github.com/postern/postern/internal/httpx/clientip"
)

// adminSender returns the function that finds the sender of a request to the admin address. The public listener's
// proxies count for nothing there. They often cover a whole private network, and any peer in it could claim any address.
func (e *Engine) adminSender() func(*http.Request) netip.Addr {
	var warning sync.Once
	return func(r *http.Request) netip.Addr {
		g, peer := e.Spec(), clientip.Parse(r.RemoteAddr)
		namesSender := r.Header.Get(cmp.Or(g.ClientIPHeader, "X-Forwarded-For")) != ""
		if namesSender && len(g.AdminProxies.Trusted) == 0 && clientip.Trusts(g.TrustedProxies, peer) {
			warning.Do(func() {
				e.log.Warn("trusted_proxies does not apply to the admin address; "+
					"if this peer is your proxy for it, list the peer in admin_trusted_proxies", "remote_addr", peer.String())
			})
		}
		return clientip.New(g.AdminProxies.Trusted, g.AdminProxies.Header).Sender(r)
	}
}
