//go:build linux

package torture

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/postern/postern/test/internal/apptest"
)

// settings are what changes in the gateways' files.
type settings struct {
	keys        []int64
	concurrency int
	paused      bool
	// released is set while a gateway may run the released version, which knows nothing of money.
	released, encrypted, unconfirmed bool
}

// Some waits are shorter than by default, since they would only stretch the run: between retries, in quarantine, after
// Redis has lost its nonces, before an open payment is looked up, and between two lookups.
const configuration = `
listen: %[1]s
admin_listen: %[2]s
admin_token: ` + adminToken + `
master_key: ` + masterKey + `
store: %[3]s
replay_cache: redis://%[4]s/1
sources:
  stripe:
    provider: stripe
    keys: %[5]s
    quarantine: {cooldown: 2s}
    deliver: {url: "http://%[6]s", secret: "` + apptest.Secret + `", retry: [%[7]s], concurrency: %[8]d, paused: %[9]t}
%[10]s
apis:
  stored:
    listen: %[11]s
    upstream: http://%[6]s
    clients: {billing: {keys: {id: k, secret: "` + clientSecret + `"}}}
  shared:
    listen: %[12]s
    upstream: http://%[6]s
    nonces: redis://%[4]s
    max_drift: 2s
    clients: {billing: {keys: {id: k, secret: "` + clientSecret + `"}}}
`

// The shop begins with raw events, under the released version. The upgrade adds the rest.
const (
	paymentSource = `
  %s:
    provider: stripe
    keys: {id: v1, secret: ` + shopSecret + `}
    quarantine: {cooldown: 2s}
    deliver:`
	rawDestination = `
      - {name: raw, url: "http://%s/unused", secret: "` + apptest.Secret + `", types: [payment_intent.succeeded], retry: [%s]}`
	paymentDestinations = `
      - {name: pushed, url: "http://%s/payments", secret: "` + apptest.Secret + `", format: payment, retry: [%[2]s]}
      - {name: pulled, pull: {token: ` + pullToken + `%[4]s}, format: payment, retry: [%[2]s]}
    reconcile: {after: 10s}
    lookup: {api_key: ` + apiKey + `, url: "http://%[3]s/%s", rate: 1000/s, confirm: %t}`
)

func retries() string { return strings.Repeat("1s, ", 50) }

func (w *world) shopSources(s settings) string {
	app, api := w.app.link.address, w.provider.link.address
	text := fmt.Sprintf(paymentSource+rawDestination, shop, app, retries())
	if s.released {
		return text
	}
	text += fmt.Sprintf(paymentDestinations, app, retries(), api, shop, !s.unconfirmed)
	return text + fmt.Sprintf(paymentSource, kiosk) + fmt.Sprintf(paymentDestinations, app, retries(), api, kiosk, false)
}

// configure changes every gateway's file, which each notices by itself.
func (w *world) configure(change func(*settings)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.settings)
	s, keys := w.settings, "stored"
	if len(s.keys) > 0 {
		keys = ""
		for _, key := range s.keys {
			keys += fmt.Sprintf("\n      - {id: %s, secret: %s}", keyID(key), secretOf(key))
		}
	}
	for _, n := range w.gateways {
		path := filepath.Join(n.dir, "postern.yaml")
		text := fmt.Appendf(nil, configuration, n.listen, n.admin, n.store, w.redisLink.address, keys, w.app.link.address,
			retries(), s.concurrency, s.paused, w.shopSources(s), n.apis[0], n.apis[1])
		if s.encrypted {
			text = append(text, "encrypt_payloads: true\n"...)
		}
		if err := os.WriteFile(path+".new", text, 0o600); err != nil {
			w.t.Error(err)
		} else if err := os.Rename(path+".new", path); err != nil {
			w.t.Error(err)
		}
	}
}
