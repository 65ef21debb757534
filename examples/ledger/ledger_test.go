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

func event(kind, id, amount string) string {
	return fmt.Sprintf(`{"type":"deposit.%s","deposit_id":%q,"account":"a1","currency":"ETH","amount":%s}`,
		kind, id, amount)
}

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

	for _, step := range []struct{ event, failure, balance string }{
		{event("confirmed", "d1", `"0.1"`), "", "0.1"},
		{event("confirmed", "d1", `"0.10"`), "", "0.1"},
		{event("confirmed", "d2", `0.200000000000000001`), "", "0.300000000000000001"},
		{event("seen", "d3", `"7"`), "", "0.300000000000000001"},
		{event("reversed", "d1", `"0.1"`), "", "0.200000000000000001"},
		{event("confirmed", "d4", `"-1"`), "not a positive number", "0.200000000000000001"},
		{event("confirmed", "d5", `1e999`), "of a usual size", "0.200000000000000001"},
		{event("confirmed", "d6", `"1,5"`), "read the deposit", "0.200000000000000001"},
	} {
		err := gateway.Send("deposits", step.event)
		if (err == nil) != (step.failure == "") || !strings.Contains(fmt.Sprint(err), step.failure) {
			t.Errorf("%s: got %v, want %q", step.event, err, step.failure)
		}
		var balance string
		err = store.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
			return tx.QueryRowContext(ctx, `SELECT amount FROM balances WHERE account = 'a1'`).Scan(&balance)
		})
		if err != nil || balance != step.balance {
			t.Errorf("after %s: the balance is %s, %v; want %s", step.event, balance, err, step.balance)
		}
	}
}
