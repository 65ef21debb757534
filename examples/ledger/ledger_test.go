package main

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/posterntest"
)

// This is how your own tests can look.
func TestLedger(t *testing.T) {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	if err := createTables(t.Context(), store); err != nil {
		t.Fatal(err)
	}
	sources := []postern.Source{deposits(keyring.NewSecret("for tests"))}
	gateway := posterntest.Start(t, postern.Config{Store: store, Sources: sources})

	wantBalance := func(account, want string) {
		t.Helper()
		var got string
		err := store.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
			return tx.QueryRowContext(ctx, `SELECT amount FROM balances WHERE account = $1`, account).Scan(&got)
		})
		if err != nil || got != want {
			t.Errorf("%s has %s, %v; want %s", account, got, err, want)
		}
	}

	for _, step := range []struct{ scenario, amount, balance string }{
		{"paid", "0.1", "0.1"},
		{"shuffled", "0.200000000000000001", "0.300000000000000001"},
		{"underpaid", "7", "0.300000000000000001"},
		{"expired", "7", "0.300000000000000001"},
		{"refunded", "7", "0.300000000000000001"},
		{"overpaid", "1", "1.300000000000000001"},
	} {
		deposit := posterntest.Scenario{Name: step.scenario, OrderID: "a1", Amount: step.amount, Currency: "ETH"}
		if err := gateway.Play("deposits", deposit); err != nil {
			t.Errorf("%s: %v", step.scenario, err)
		}
		wantBalance("a1", step.balance)
	}

	// Send is for what no scenario has.
	const deposit = `{"event_id":"e%d","payment_id":"d1","status":"paid","amount":"5","currency":"ETH"%s}`
	for i, step := range []struct{ fields, failure, balance string }{
		{``, "no account", ""},
		{`,"order_id":"b2"`, "", "5"},
		{`,"order_id":"b2","refunded":"1.5"`, "", "3.5"},
	} {
		err := gateway.Send("deposits", fmt.Sprintf(deposit, i, step.fields))
		if (err == nil) != (step.failure == "") || !strings.Contains(fmt.Sprint(err), step.failure) {
			t.Errorf("%s: got %v, want %q", step.fields, err, step.failure)
		}
		if step.balance != "" {
			wantBalance("b2", step.balance)
		}
	}
}
