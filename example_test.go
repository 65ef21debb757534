package postern_test

import (
	"context"
	"database/sql"
	"log"
	"net/http"
	"os"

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
