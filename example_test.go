package postern_test

import (
	"context"
	"crypto/tls"
	"database/sql"
	"log"
	"net/http"
	"os"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify"
)

func Example() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	gateway, err := postern.New(ctx, postern.Config{Store: store, Sources: []postern.Source{{
		Name: "shop",
		Verify: verify.Config{
			Provider: "btcpay", Keys: []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(os.Getenv("BTCPAY_SECRET"))}},
		},
		Deliver: []postern.Destination{{
			Types: []string{"InvoiceSettled"},
			HandleTx: func(ctx context.Context, tx *sql.Tx, d *inbox.Delivery) error {
				_, err := tx.ExecContext(ctx, `UPDATE orders SET paid = true WHERE invoice = $1`, d.Object)
				return err
			},
		}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/hooks/", gateway) // POST /hooks/shop
	if err := gateway.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// This app is behind a proxy that demands a client certificate and an OAuth 2 token.
func ExampleHTTPApp() {
	ctx := context.Background()
	certificate, err := tls.LoadX509KeyPair("client.pem", "client.key")
	if err != nil {
		log.Fatal(err)
	}
	mutualTLS := &http.Transport{TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	login := clientcredentials.Config{
		TokenURL: "https://login.example/oauth/token", ClientID: "postern", ClientSecret: os.Getenv("OAUTH_SECRET"),
	}
	// A request for a token does not end with the attempt, so it needs a timeout of its own.
	tokens := login.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: 5 * time.Second}))

	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	gateway, err := postern.New(ctx, postern.Config{Store: store, Sources: []postern.Source{{
		Name: "shop",
		Verify: verify.Config{
			Provider: "stripe", Keys: []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(os.Getenv("STRIPE_SECRET"))}},
			ToleranceByType: map[string]time.Duration{"payout.*": 2 * time.Minute},
		},
		Deliver: []postern.Destination{{HTTP: &postern.HTTPApp{
			URL:       "https://app.example/hooks",
			Secrets:   []keyring.Secret{keyring.NewSecret(os.Getenv("APP_SECRET"))},
			Transport: &oauth2.Transport{Source: tokens, Base: mutualTLS},
		}}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/hooks/", gateway)
	if err := gateway.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
