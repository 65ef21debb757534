package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/keyring"
)

const (
	demoSource = "demo-crypto"
	// demoTime is how long the shop goes on taking orders.
	demoTime = 10 * time.Minute
)

// A demoShop is a made-up shop that takes crypto: a source that is in no file, its provider, and its app. It gives
// every page of the console something to show.
type demoShop struct {
	app     net.Listener
	secrets [2]string
	// hasNewKey is set once the source has the provider's new secret.
	hasNewKey atomic.Bool
	// order is the number of the last order.
	order int
}

func newDemoShop(ctx context.Context) (*demoShop, error) {
	app, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	return &demoShop{app: app, secrets: [2]string{rand.Text(), rand.Text()}, order: 10_000}, err
}

func (s *demoShop) source() string {
	keys := "{id: v1, secret: " + s.secrets[0] + "}"
	if s.hasNewKey.Load() {
		keys += ", {id: v2, secret: " + s.secrets[1] + "}"
	}
	return fmt.Sprintf(`%s: {provider: nowpayments, keys: [%s], reconcile: {after: 20s}, retry_horizon: 2m,
  deliver: {name: shop, url: "http://%s/", format: payment, insecure_unsigned: true, retry: [1s, 2s]}}`, demoSource, keys, s.app.Addr())
}

// ServeHTTP is the shop's app, which always fails for one coin, and fails once for another.
func (*demoShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message inbox.PaymentMessage
	if json.NewDecoder(r.Body).Decode(&message) != nil || message.Data.Due == nil {
		return
	}
	switch coin := message.Data.Due.Currency; {
	case coin == "DOGE" && message.Type == "payment.paid":
		http.Error(w, `{"error":"no ledger account for currency DOGE"}`, http.StatusInternalServerError)
	case coin == "LTC" && r.Header.Get("Postern-Attempt") == "1":
		http.Error(w, "deploying, try again", http.StatusServiceUnavailable)
	}
}

// A sale is one payment of an order.
type sale struct {
	order, payment int
	coin, note     string
	// short is set if the payer sends too little.
	short bool
}

func (s *demoShop) sale(coin, note string) sale {
	s.order++
	return sale{order: s.order, payment: 5_077_100_000 + 2*s.order, coin: coin, note: note}
}

func (p sale) orderID() string { return fmt.Sprint("order-", p.order) }

func (p sale) price() payment.Amount {
	return payment.Amount{Value: decimal.New(int64(1990+p.order%180*100), -2), Currency: "USD"}
}

func (p sale) body(status string) []byte {
	coinsPerDollar := map[string]string{"btc": "0.000011", "eth": "0.00033", "ltc": "0.012", "sol": "0.007", "doge": "6"}
	due := p.price().Value.Mul(decimal.RequireFromString(cmp.Or(coinsPerDollar[p.coin], "1")))
	paid := due
	switch {
	case status == "waiting" || status == "expired":
		paid = decimal.Zero
	case p.short:
		paid = due.Mul(decimal.New(9, -1))
	}
	return fmt.Appendf(nil, `{"payment_id":%d,"payment_status":%q,"order_id":%q,"order_description":%q,`+
		`"price_amount":%s,"price_currency":"usd","pay_amount":%s,"actually_paid":%s,"pay_currency":%q}`,
		p.payment, status, p.orderID(), p.note, p.price().Text(), due, paid, p.coin)
}

// run sends the shop's callbacks until ctx ends. It calls reload once the source has a second key.
func (s *demoShop) run(ctx context.Context, g *server.Server, reload func()) {
	app := &http.Server{Handler: s, ReadHeaderTimeout: time.Second}
	go func() { _ = app.Serve(s.app) }()
	defer func() { _ = app.Close() }()

	c := g.Config()
	source, target := *c.Source(demoSource), sourceURL(c, g.Addr(), demoSource)
	send := func(secret string, p sale, statuses ...string) {
		order := model.OrderRegistration{OrderKey: model.OrderKey{ID: p.orderID()}, Amount: p.price()}
		_, _ = g.Ledger.RegisterOrder(ctx, order) // The console shows the result.
		keys := []keyring.Key{{ID: "demo", Secret: keyring.NewSecret(secret)}}
		source.Verifier, _ = source.Verifier.WithKeys(keys) // The scheme takes any text as a secret.
		for _, status := range statuses {
			unsigned := scheme.Request{Body: p.body(status), Header: http.Header{}, At: time.Now()}
			if request, err := signFor(&source, target, unsigned, ""); err == nil {
				_ = post(ctx, c, target, request) // The console shows the result.
			}
		}
	}
	old, next := s.secrets[0], s.secrets[1]
	send(old, s.sale("eth", "Desk lamp"), "waiting", "confirming", "finished", "finished")
	short := s.sale("usdttrc20", "The payer sent too little")
	short.short = true
	send(old, short, "waiting", "confirming", "finished")
	twice := s.sale("eth", "Paid twice")
	send(old, twice, "waiting", "finished")
	twice.payment, twice.coin = twice.payment+1, "btc"
	send(old, twice, "waiting", "finished")
	send(old, s.sale("usdc", "Returned and refunded"), "waiting", "finished", "refunded")
	send(old, s.sale("btc", "Its callbacks came out of order"), "waiting", "finished", "confirming")
	send(old, s.sale("ltc", "The app was deploying"), "waiting", "finished")
	send(old, s.sale("doge", "The app cannot take it"), "waiting", "confirming", "finished")
	send(old, s.sale("usdt", "<script>alert(1)</script> <b>stays text</b>"), "waiting", "expired")
	send("a guess", s.sale("btc", "Forged"), "finished", "finished")
	lost := s.sale("eth", "Its last callback met the wrong secret")
	send(old, lost, "waiting", "confirming")
	// The provider changes its secret before the shop does.
	send(next, s.sale("btc", "Sent while the secret was wrong"), "waiting", "confirming", "finished")
	send(next, lost, "finished")
	s.hasNewKey.Store(true)
	reload()

	for end := time.Now().Add(demoTime); time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second/2 + mathrand.N(4*time.Second)):
		}
		gift := s.sale(strings.Fields("btc eth usdt usdc sol")[s.order%5], "Gift card")
		send(next, gift, []string{"waiting", "confirming", "finished", "finished"}[:3+s.order%4/3]...)
	}
	<-ctx.Done()
}
