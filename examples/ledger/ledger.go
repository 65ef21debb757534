package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify"
)

// deposits is the source for the payment processor, which sends events such as
//
//	{"event_id":"e1","type":"deposit.confirmed","deposit_id":"d1","account":"a1","currency":"BTC","amount":"0.1"}
func deposits(secret keyring.Secret) postern.Source {
	return postern.Source{
		Name:   "deposits",
		Verify: verify.Config{Provider: "generic", Keys: []keyring.Key{{ID: "v1", Secret: secret}}},
		// A deposit is confirmed once and reversed once, whatever ids the processor gives the events. The events of one
		// deposit are delivered in the order received.
		Fields: "{event_id: [deposit_id, type], object_id: deposit_id}",
		Deliver: []postern.Destination{
			{Name: "ledger", Types: []string{"deposit.confirmed", "deposit.reversed"}, HandleTx: book},
		},
	}
}

// Amounts are text, as SQLite has no decimal type.
const schema = `
	CREATE TABLE IF NOT EXISTS balances (
		account TEXT, currency TEXT, amount TEXT NOT NULL, PRIMARY KEY (account, currency));
	CREATE TABLE IF NOT EXISTS entries (
		event TEXT NOT NULL, account TEXT NOT NULL, currency TEXT NOT NULL, amount TEXT NOT NULL)`

func createTables(ctx context.Context, store inbox.Store) error {
	create := func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, schema)
		return err
	}
	if store.Transact(ctx, create) == nil {
		return nil
	}
	// If two nodes create a table at the same time, PostgreSQL fails one of them. So try once more.
	return store.Transact(ctx, create)
}

type deposit struct {
	ID       string          `json:"deposit_id"`
	Account  string          `json:"account"`
	Currency string          `json:"currency"`
	Amount   decimal.Decimal `json:"amount"`
}

// maxExponent rejects absurd amounts such as 1e999.
const maxExponent = 30

func readDeposit(body []byte) (d deposit, err error) {
	err = json.Unmarshal(body, &d)
	switch {
	case err != nil:
		return d, fmt.Errorf("read the deposit: %w", err)
	case d.ID == "" || d.Account == "" || d.Currency == "":
		return d, errors.New("the deposit lacks deposit_id, account or currency")
	case d.Amount.Sign() <= 0 || d.Amount.Exponent() < -maxExponent || d.Amount.Exponent() > maxExponent:
		return d, errors.New("the deposit's amount is not a positive number of a usual size")
	}
	return d, nil
}

// book needs no check for repeats, because its writes commit together with the record that the event was handled.
func book(ctx context.Context, tx *sql.Tx, event *inbox.Delivery) error {
	d, err := readDeposit(event.Body)
	if err != nil {
		return inbox.Permanent(err)
	}
	if event.Type == "deposit.reversed" {
		d.Amount = d.Amount.Neg()
	}
	// The update changes nothing, but it locks the row against other deposits to this account.
	var balance decimal.Decimal
	err = tx.QueryRowContext(ctx, `
		INSERT INTO balances (account, currency, amount) VALUES ($1, $2, '0')
		ON CONFLICT (account, currency) DO UPDATE SET amount = balances.amount RETURNING amount`,
		d.Account, d.Currency).Scan(&balance)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE balances SET amount = $1 WHERE account = $2 AND currency = $3`,
		balance.Add(d.Amount), d.Account, d.Currency)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO entries (event, account, currency, amount) VALUES ($1, $2, $3, $4)`,
		event.ID, d.Account, d.Currency, d.Amount)
	return err
}
