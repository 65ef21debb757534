package gateway_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/verify"
)

func TestSync(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"after a change of format": testSyncAfterChangeOver, "failing": testFailingSyncAlerts, "log": testSyncLogsWhoIsNotTold,
	})
}

// syncs fetches every page, and returns the payments that changed and those that were not announced.
func (r *rig) syncs(options string) (changed, unannounced string) {
	r.t.Helper()
	for page := ""; ; {
		got := ask[api.SyncPage](r, "POST payments/sync?source=shop&since=30d"+page+options)
		for _, p := range got.Payments {
			if p.Changed {
				changed += p.PaymentID + " "
			}
			if p.Unannounced {
				unannounced += p.PaymentID + " "
			}
		}
		page = "&page=" + got.NextPage
		if got.NextPage == "" {
			return strings.TrimSpace(changed), strings.TrimSpace(unannounced)
		}
	}
}

func testSyncAfterChangeOver(t *testing.T, b backend) {
	provider, raw := openBank(t), apptest.New(t, nil)
	x := &till{rig: start(t, b.setting()+source("provider: generic", keys, to(raw, ""))), app: apptest.New(t, nil)}
	x.accepts(callback("raw", "1", "paid"))
	x.accepts(callback("open", "2", "new"))
	x.settled(model.Delivered, 2)
	x.hears()
	testenv.Check(t, x.reload(tillSettings(b, x.app, provider.lookup("rate: 200/s"))))
	x.hears()

	paidAt := func(ago time.Duration) string { return fmt.Sprintf(`"paid_at":%d`, time.Now().Add(-ago).Unix()) }
	provider.has("raw", "1", "paid")
	provider.has("open", "2", "paid", paidAt(0))
	provider.has("older", "3", "paid", paidAt(time.Hour))
	provider.has("lost", "4", "paid", paidAt(0))
	provider.has("refunded", "5", "paid", paidAt(0), `"refunded":"20"`)
	want := func(options, wantChanged, wantUnannounced string, messages ...string) {
		t.Helper()
		if changed, unannounced := x.syncs(options); changed != wantChanged || unannounced != wantUnannounced {
			t.Errorf("with %q, these changed: %s; and these were not announced: %s", options, changed, unannounced)
		}
		x.hears(messages...)
	}
	want("&dry_run=true", "open older lost refunded", "raw older")
	if n := len(ask[api.Payments](x.rig, "GET payments").Payments); n != 2 {
		t.Errorf("after a dry run, there are %d payments", n)
	}
	want("", "open older lost refunded", "raw older",
		"open payment.paid 20.00", "lost payment.paid 20.00", "refunded payment.refunded 0.00")
	x.accepts(callback("lost", "4", "paid"))
	x.accepts(callback("older", "3", "paid"))
	want("", "", "raw older")
	want("&announce=true", "raw older", "", "raw payment.paid 20.00", "older payment.paid 20.00")
	want("&announce=true", "", "")
}

func testFailingSyncAlerts(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup("rate: 200/s"))
	provider.fails(refusing(http.StatusUnauthorized))
	fails(x.rig, "POST payments/sync?source=shop&since=1h")
	testenv.Contains(t, x.fires("lookups_failing").Summary, "The API key of shop is wrong", "GET /payments")
	provider.fails(nil)
	x.syncs("")
	x.resolves("lookups_failing")
	x.hasNoKeyInLog()
}

func testSyncLogsWhoIsNotTold(t *testing.T, b backend) {
	provider := openBank(t)
	x := openTill(t, b, provider.lookup("rate: 200/s"))
	x.hears()
	for _, c := range []struct {
		id, options string
		age         time.Duration
		told        bool
	}{{"old", "", time.Hour, false}, {"new", "", 0, true}, {"announced", "&announce=true", time.Hour, true}} {
		provider.has(c.id, c.id, "paid", fmt.Sprintf(`"paid_at":%d`, time.Now().Add(-c.age).Unix()))
		x.syncs(c.options)
		want := fmt.Sprintf(`"type":"payment.paid","payment_id":%q,"order_id":%[1]q`, c.id)
		if !c.told {
			want += `,"not_announced_to":"app"`
		}
		testenv.Eventually(t, want, func() bool { return strings.Contains(x.log.String(), want+"}") })
	}
}

func TestLibraryAsksTheProvider(t *testing.T) {
	t.Parallel()
	provider, types := openBank(t), make(chan string, 4)
	provider.has("real", "1", "paid")
	store := testenv.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "inbox.db")))(t)
	defer func() { testenv.Check(t, store.Close()) }()
	quiet := slog.New(slog.DiscardHandler)
	library := testenv.Must(postern.New(t.Context(), postern.Config{Store: store, Log: quiet, Sources: []postern.Source{{
		Name:   "shop",
		Verify: verify.Config{Provider: "generic", Keys: []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(secret)}}},
		Fields: "lookup: {" + provider.api("") + "}",
		Lookup: &postern.Lookup{APIKey: keyring.NewSecret(bankKey)},
		Deliver: []postern.Destination{{Payments: true, Handle: func(_ context.Context, d *inbox.Delivery) error {
			types <- d.Payment.Type
			return nil
		}}},
	}}}))(t)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- library.Run(ctx) }()
	defer func() { stop(); testenv.Check(t, <-stopped) }()

	for id, want := range map[string]string{"real": "payment.paid", "forged": "payment.review"} {
		body := callback(id, id, "paid")
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/hooks/shop", strings.NewReader(body))
		request.Header = generic(secret, now(0), body)
		library.ServeHTTP(httptest.NewRecorder(), request)
		testenv.Eventually(t, "a message", func() bool { return len(types) > 0 })
		if got := <-types; got != want {
			t.Errorf("the %s payment got %s", id, got)
		}
	}
}
