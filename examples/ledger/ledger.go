package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/shopspring/decimal"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify"
)

// deposits is the source for the payment processor. The order id of a deposit names the customer's account. Only
// Provider would change for another processor.
func deposits(secret keyring.Secret) postern.Source {
	return postern.Source{
		Name:    "deposits",
		Verify:  verify.Config{Provider: "generic", Keys: []keyring.Key{{ID: "v1", Secret: secret}}},
		Deliver: []postern.Destination{{Name: "ledger", Payments: true, Types: []string{"payment.*"}, HandleTx: book}},
	}
}

// Amounts are text, as SQLite has no decimal type. The table credits holds what was last booked for each payment.
const schema = `
	CREATE TABLE IF NOT EXISTS balances (
		account TEXT, currency TEXT, amount TEXT NOT NULL, PRIMARY KEY (account, currency));
	CREATE TABLE IF NOT EXISTS credits (
		payment TEXT PRIMARY KEY, account TEXT NOT NULL, currency TEXT NOT NULL, amount TEXT NOT NULL);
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

// A sum is an amount in one balance.
type sum struct {
	account, currency string
	amount            decimal.Decimal
}

func sumOf(account string, m *inbox.Money) sum {
	return sum{account, m.Currency, decimal.RequireFromString(m.Amount)} // Postern sends only valid amounts.
}

// book adds the change in a payment's credit to its account. The messages of one payment come one at a time. There is
// no check for repeats, because these writes commit together with the record that the message was handled.
func book(ctx context.Context, tx *sql.Tx, d *inbox.Delivery) error {
	p := d.Payment.Data
	if p.Credit == nil || p.OrderID == "" {
		return inbox.Permanent(errors.New("the deposit has no amount or no account"))
	}
	credit := sumOf(p.OrderID, p.Credit)
	var held sum
	err := tx.QueryRowContext(ctx, `SELECT account, currency, amount FROM credits WHERE payment = $1`, p.PaymentID).
		Scan(&held.account, &held.currency, &held.amount)
	switch {
	case errors.Is(err, sql.ErrNoRows) && p.OpeningCredit != nil:
		held = sumOf(p.OrderID, p.OpeningCredit)
	case err != nil && !errors.Is(err, sql.ErrNoRows):
		return err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO credits (payment, account, currency, amount) VALUES ($1, $2, $3, $4)
		ON CONFLICT (payment) DO UPDATE SET account = $2, currency = $3, amount = $4`,
		p.PaymentID, credit.account, credit.currency, credit.amount)
	if err != nil {
		return err
	}
	if held.amount.IsZero() || held.account == credit.account && held.currency == credit.currency {
		return enter(ctx, tx, d.ID, sum{credit.account, credit.currency, credit.amount.Sub(held.amount)})
	}
	// The payment has moved to another account or currency.
	if err := enter(ctx, tx, d.ID, sum{held.account, held.currency, held.amount.Neg()}); err != nil {
		return err
	}
	return enter(ctx, tx, d.ID, credit)
}

// enter records a change, even one of zero, and adds it to its balance.
func enter(ctx context.Context, tx *sql.Tx, event string, change sum) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO entries (event, account, currency, amount) VALUES ($1, $2, $3, $4)`,
		event, change.account, change.currency, change.amount)
	if err != nil || change.amount.IsZero() {
		return err
	}
	// The update changes nothing, but it locks the row against other deposits to this account.
	var balance decimal.Decimal
	err = tx.QueryRowContext(ctx, `
		INSERT INTO balances (account, currency, amount) VALUES ($1, $2, '0')
		ON CONFLICT (account, currency) DO UPDATE SET amount = balances.amount RETURNING amount`,
		change.account, change.currency).Scan(&balance)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE balances SET amount = $1 WHERE account = $2 AND currency = $3`,
		balance.Add(change.amount), change.account, change.currency)
	return err
}
