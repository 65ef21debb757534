package gateway_test

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

func TestFindingByName(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){"batch item": testItemIDFindsItsBatch, "keys": testKeysOfAFormerSource})
}

func testItemIDFindsItsBatch(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: gocardless", keys))
	item := func(n string) string {
		return `{"id":"EV` + n + `","resource_type":"payments","action":"confirmed","links":{"payment":"PM` + n + `"}}`
	}
	body := `{"events":[` + item("1") + "," + item("2") + `]}`
	header := testenv.Header("Webhook-Signature", hex.EncodeToString(mac(sha256.New, secret, body)))
	r.post(header, body).Want(t, http.StatusOK, "ok")
	ask[api.Payment](r, "GET payments/PM2") // This waits until the batch is read.
	for _, id := range []string{"EV1", "EV2"} {
		testenv.Contains(t, r.event(id).EventID, "EV1", "EV2")
	}
	testenv.Contains(t, fails(r, "GET events/EV3"), "not found")
}

func testKeysOfAFormerSource(t *testing.T, b backend) {
	shop := source("provider: generic", keys)
	r := start(t, b.setting()+shop)
	r.accepts("1")
	testenv.Check(t, r.reload(b.setting()+strings.Replace(shop, "shop:", "other:", 1)))
	if got := ask[api.Keys](r, "GET keys?source=shop").Keys; len(got) != 0 {
		t.Errorf("got %+v", got)
	}
	testenv.Contains(t, fails(r, "GET keys?source=shpo"), "not found")
}
