package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

const demoPause = 300 * time.Millisecond

// playDemo posts real requests to each source that it can sign for.
func playDemo(ctx context.Context, out io.Writer, g *server.Server) {
	c := g.Config()
	for i := range c.Sources {
		source := &c.Sources[i]
		if source.Name == demoSource {
			continue
		}
		err := playSource(ctx, out, c, source, sourceURL(c, g.Addr(), source.Name))
		if err != nil && ctx.Err() == nil {
			fmt.Fprintf(out, "No demo for %s: %v\n", source.Name, err)
		}
	}
}

func playSource(ctx context.Context, out io.Writer, c *config.Config, source *spec.Source, target string) error {
	s := source.Verifier.Scheme()
	sign := func(id string, age time.Duration) (scheme.Request, error) {
		body, header := s.Sample(id)
		return signFor(source, target, scheme.Request{Body: body, Header: header, At: time.Now().Add(-age)}, "")
	}
	id := rand.Text()[:10]
	first, err := sign(id, 2*time.Second)
	if err != nil {
		return err
	}
	retry, _ := sign(id, 0) // These cannot fail where the first did not.
	second, _ := sign(rand.Text()[:10], 0)
	late, _ := sign(rand.Text()[:10], time.Hour)
	forged := first
	forged.Body = slices.Clone(first.Body)
	if digit := slices.IndexFunc(forged.Body, func(b byte) bool { return '1' <= b && b <= '8' }); digit >= 0 {
		forged.Body[digit]++
	}

	type scene struct {
		caption string
		request scheme.Request
	}
	scenes := []scene{
		{"a new event", first}, {"the provider retries it", retry}, {"someone replays the first request", first},
		{"another event", second}, {"someone alters the body", forged},
	}
	if source.Verifier.Tolerance() > 0 {
		scenes = append(scenes, scene{"a request that was signed an hour ago", late})
	}
	for _, scene := range scenes {
		fmt.Fprintf(out, "# %s\n", scene.caption)
		if err := post(ctx, c, target, scene.request); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(demoPause):
		}
	}
	return nil
}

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
	// Orders are numbered from a different start each time, as the store remembers them.
	order int
}

func newDemoShop(ctx context.Context) (*demoShop, error) {
	app, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	return &demoShop{app: app, secrets: [2]string{rand.Text(), rand.Text()}, order: 10_000 + mathrand.IntN(80_000)}, err
}

func (s *demoShop) source() string {
	keys := "{id: v1, secret: " + s.secrets[0] + "}"
	if s.hasNewKey.Load() {
		keys += ", {id: v2, secret: " + s.secrets[1] + "}"
	}
	return fmt.Sprintf(`%s: {provider: nowpayments, keys: [%s], reconcile: {after: 20s}, retry_horizon: 2m,
  deliver: {name: shop, url: "http://%s/", insecure_unsigned: true, retry: [1s, 2s]}}`, demoSource, keys, s.app.Addr())
}

// ServeHTTP is the shop's app, which always fails for one coin, and fails once for another.
func (*demoShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var event struct {
		Status string `json:"payment_status"`
		Coin   string `json:"pay_currency"`
	}
	_ = json.NewDecoder(r.Body).Decode(&event) // An unreadable event is accepted.
	switch {
	case event.Coin == "doge" && event.Status == "finished":
		http.Error(w, `{"error":"no ledger account for currency doge"}`, http.StatusInternalServerError)
	case event.Coin == "ltc" && r.Header.Get("Postern-Attempt") == "1":
		http.Error(w, "deploying, try again", http.StatusServiceUnavailable)
	}
}

// A sale is one order's payment.
type sale struct {
	order      int
	coin, note string
}

func (s *demoShop) sale(coin, note string) sale {
	s.order++
	return sale{s.order, coin, note}
}

func (p sale) body(status string) []byte {
	amount, paid := fmt.Sprintf("0.%03d50", 1+p.order%400), "0"
	if status != "waiting" {
		paid = amount
	}
	return fmt.Appendf(nil, `{"payment_id":%d,"payment_status":%q,"order_id":"order-%d","order_description":%q,`+
		`"price_amount":%d.90,"price_currency":"usd","pay_amount":%s,"actually_paid":%s,"pay_currency":%q}`,
		5_077_100_000+p.order, status, p.order, p.note, 19+p.order%180, amount, paid, p.coin)
}

// run sends the shop's callbacks until ctx ends. It calls reload once the source has a second key.
func (s *demoShop) run(ctx context.Context, g *server.Server, reload func()) {
	app := &http.Server{Handler: s, ReadHeaderTimeout: time.Second}
	go func() { _ = app.Serve(s.app) }()
	defer func() { _ = app.Close() }()

	c := g.Config()
	source, target := *c.Source(demoSource), sourceURL(c, g.Addr(), demoSource)
	send := func(secret string, p sale, statuses ...string) {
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

// removeQueue removes the shop's queue, so that a later run reports no orphaned deliveries. Its events stay.
func (*demoShop) removeQueue(ctx context.Context, storeName string) error {
	store, err := server.OpenStore(ctx, storeName)
	if err != nil {
		return err
	}
	_, err = store.Redelivery.RemoveDestination(ctx, model.Route{Source: demoSource, Destination: "shop"}, true)
	if errors.Is(err, model.ErrNotFound) {
		err = nil
	}
	return errors.Join(err, store.Close())
}
