package gateway_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

func TestPullTokenOpensOneDestination(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys,
		strings.Replace(pulledWith(""), "}]", "}, {name: other, pull: {token: another-token-0123456789}}]", 1)))
	r.accepts("1")
	status := func(path string, header http.Header) int { return r.do(http.MethodPost, path, header, "").Status }
	for name, got := range map[string]int{
		"no token":            status("/pull/shop/batch/lease", nil),
		"the admin token":     status("/pull/shop/batch/lease", bearer(r.Token().Reveal())),
		"another destination": status("/pull/shop/other/lease", bearer(pullToken)),
		"no such destination": status("/pull/shop/none/ack", bearer(pullToken)),
		"the admin API":       r.adminDo(http.MethodGet, "/api/v1/events", bearer(pullToken), "").Status,
	} {
		if got != http.StatusUnauthorized {
			t.Errorf("%s: got %d", name, got)
		}
	}
	// A consumer with an old token locks nobody out.
	for range 30 {
		status("/pull/shop/batch/lease", bearer("an old token"))
	}
	r.leases("", 1)

	guesses := 0
	for guesses < 100 && status("/pull/shop/batch/lease", bearer(fmt.Sprint("guess", guesses))) == http.StatusUnauthorized {
		guesses++
	}
	if guesses == 100 {
		t.Error("guessing is not slowed")
	}
	r.accepts("a provider at the same address")
	testenv.Contains(t, r.metrics(), `postern_pull_refusals_total{reason="too_many_guesses"} 1`, `{reason="no_such_destination"} 1`)
	if log := r.log.String(); strings.Contains(log, pullToken) || !strings.Contains(log, "wrong_token") {
		t.Errorf("the log has the token, or lacks the reason:\n%s", log)
	}
}

func TestPullTokenRotates(t *testing.T) {
	t.Parallel()
	const next = "the-next-token-0123456789"
	with := func(tokens, more string) string {
		return source("provider: generic", keys, strings.Replace(pulledWith(more), pullToken, tokens, 1))
	}
	r := start(t, with(pullToken, ""))
	answer := r.waits(t.Context())
	testenv.Check(t, r.reload(with("["+next+", "+pullToken+"]", "")))
	r.accepts("1")
	messages := messagesOf(t, <-answer)

	answer = r.waits(t.Context())
	testenv.Check(t, r.reload(strings.Replace(with(next, "renamed_from: batch"), "name: batch", "name: worker", 1)))
	r.accepts("2")
	if got := messagesOf(t, <-answer); len(got) != 0 || r.pull("lease", "").Status != http.StatusUnauthorized {
		t.Errorf("the withdrawn token still works, and got %d messages", len(got))
	}
	r.do(http.MethodPost, "/pull/shop/batch/ack", bearer(next), `{"receipts":`+receiptsOf(messages)+`}`).
		Want(t, http.StatusOK, `{"expired":[]}`+"\n")
	r.settled(model.Delivered, 1)
}

func TestPullRefusesBadRequests(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, pulledWith("")))
	r.accepts("1")
	for _, c := range []struct{ operation, body, want string }{
		{"lease?max=0", "", "max must be a number from 1 to 1000"},
		{"lease?max=1001", "", "max must be"},
		{"lease?max=1&max=2", "", "given twice"},
		{"lease?wait=20", "", "with its unit"},
		{"lease?wait=2m", "", "to 1m"},
		{"lease?for=0s", "", "from 100ms to 1h"},
		{"lease?limit=5", "", "they are max, wait and for"},
		{"lease", `{"max": 5}`, "options go in the query string"},
		{"ack", "", "the body is empty"},
		{"ack", `{}`, "receipts is missing"},
		{"ack", `{"receipt": "x"}`, "unknown field"},
		{"ack", `{"receipts": "x"}`, "cannot be read"},
		{"ack", `{"receipts": []} {"receipts": []}`, "more than one"},
		{"ack", `{"receipts": [], "error": "it failed"}`, "belongs to a nack"},
		{"ack", `{"receipts": [""` + strings.Repeat(`,""`, 1000) + `]}`, "more than 1000"},
		{"nack", `{"receipts": [], "error": "` + strings.Repeat("x", 256<<10) + `"}`, "over 256 KiB"},
		{"extend", "", "lease, ack or nack"},
	} {
		if got := r.pull(c.operation, c.body); got.Status/100 != 4 || !strings.Contains(got.Body, c.want) {
			t.Errorf("%s %.40s: got %d %s, want %q", c.operation, c.body, got.Status, got.Body, c.want)
		}
	}
	if got := r.do(http.MethodGet, "/pull/shop/batch/lease", bearer(pullToken), ""); got.Status != http.StatusMethodNotAllowed {
		t.Errorf("a GET got %d", got.Status)
	}
	if got := r.leases("", 1)[0].Headers["Postern-Attempt"]; got != "1" {
		t.Errorf("a refused request took a lease: this is attempt %s", got)
	}
}

func TestWaitingConsumersAreBounded(t *testing.T) {
	t.Parallel()
	const seats = 128
	r := start(t, "store: "+testenv.NewPostgres(t).Database(t)+"\n"+source("provider: generic", keys, pulledWith("")))
	r.accepts("1")
	working := r.leases("for=1h", 1)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	first := r.waits(ctx)
	for range seats - 1 {
		go func() { _, _ = r.tryPull(ctx, "lease?wait=1m&for=1h", "") }()
	}
	r.awaitWaiting(seats)
	if got := r.pull("lease?wait=1m", ""); got.Status != http.StatusTooManyRequests || got.Header.Get("Retry-After") == "" {
		t.Errorf("one consumer too many got %d", got.Status)
	}
	r.settles("ack", working...)
	r.accepts("2")
	if got := messagesOf(t, <-first); len(got) != 1 {
		t.Errorf("the consumer that came first got %d messages", len(got))
	}

	// Consumers that have hung up get nothing.
	hangUp()
	r.awaitWaiting(0)
	r.accepts("3")
	if got := r.leases("", 1)[0].Headers["Postern-Attempt"]; got != "1" {
		t.Errorf("this is attempt %s", got)
	}
}

func TestAnswerThatCannotBeWrittenUsesNoRetry(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, "max_body: 20MiB", pulledWith("retry: []")))
	// It is more than the sockets can buffer.
	r.acceptsSoon("shop", strings.Repeat("x", 15<<20))
	conn := testenv.Must(new(net.Dialer).DialContext(t.Context(), "tcp", r.Addr()))(t)
	fmt.Fprintf(conn, "POST /pull/shop/batch/lease?for=1h HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\n\r\n", pullToken)
	testenv.Must(conn.Read(make([]byte, 1)))(t)
	testenv.Check(t, conn.Close())
	r.settles("ack", r.leases("wait=1m&for=1h", 1)...)
	testenv.Contains(t, r.log.String(), "the consumer hung up")
}
