package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// The expected balances are summed in whole wei, apart from the decimal library.
func TestBalancesAreExactAfterAStorm(t *testing.T) {
	const secret, accounts = "for tests", 5
	binary := testenv.Must(testenv.Build(t.TempDir()))(t)
	server := testenv.NewPostgres(t)
	url := server.Database(t)
	// Each deposit is confirmed, and every third is then reversed.
	wei := func(deposit int) *big.Int { return big.NewInt(int64(deposit)*1_000_000_000_000_037 + 1) }
	ether := func(wei *big.Int) *big.Rat { return new(big.Rat).SetFrac(wei, big.NewInt(1e18)) }
	sent := testenv.Storm{
		Postgres: server, Path: "/hooks/deposits",
		Command: func(_ int, listen string) *exec.Cmd {
			command := exec.CommandContext(t.Context(), binary, "-listen", listen, "-store", url) //nolint:gosec // Our own binary.
			command.Env = append(os.Environ(), "LEDGER_SECRET="+secret)
			return command
		},
		Events: func(n int) []string {
			id, account, amount := strconv.Itoa(n), strconv.Itoa(n%accounts), ether(wei(n)).FloatString(18)
			events := []string{event("confirmed", id, account, amount)}
			if n%3 == 0 {
				events = append(events, event("reversed", id, account, amount))
			}
			return events
		},
		Sign: func(body string) http.Header {
			timestamp, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, []byte(secret))
			mac.Write([]byte(timestamp + "." + body))
			return testenv.Header("X-Timestamp", timestamp, "X-Signature", fmt.Sprintf("%x", mac.Sum(nil)))
		},
	}.Run(t, url)

	db, events := testenv.Connect(t, url), 0
	var want [accounts]big.Int
	for n, bodies := range sent {
		if events += len(bodies); len(bodies) == 1 {
			want[n%accounts].Add(&want[n%accounts], wei(n))
		}
	}
	for account := range want {
		var text string
		testenv.Check(t, db.QueryRowContext(t.Context(), `SELECT amount FROM balances WHERE account = $1`, strconv.Itoa(account)).Scan(&text))
		if got, _ := new(big.Rat).SetString(text); got.Cmp(ether(&want[account])) != 0 {
			t.Errorf("account %d has %s, want %s", account, text, ether(&want[account]).FloatString(18))
		}
	}
	var entries, distinct int
	testenv.Check(t, db.QueryRowContext(t.Context(), `SELECT count(*), count(DISTINCT event) FROM entries`).Scan(&entries, &distinct))
	if entries != events || distinct != events {
		t.Errorf("%d entries under %d ids, for %d events", entries, distinct, events)
	}
}
