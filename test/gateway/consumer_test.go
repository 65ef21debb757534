package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

const pullToken = "a-consumers-token-0123456789"

// pulledWith returns the setting for a pull destination named batch.
func pulledWith(more string) string {
	return `deliver: [{name: batch, pull: {token: ` + pullToken + `}, secret: "` + apptest.Secret + `", ` + more + `}]`
}

// A pulled is a message as the manual describes it. It does not share the gateway's own type.
type pulled struct {
	Receipt string            `json:"receipt"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body_b64"`
}

func (r *rig) tryPull(ctx context.Context, operation, body string) (testenv.Answer, error) {
	address := "http://" + r.Addr() + "/pull/shop/batch/" + operation
	return testenv.Do(ctx, r.transport, http.MethodPost, address, bearer(pullToken), strings.NewReader(body))
}

func (r *rig) pull(operation, body string) testenv.Answer {
	r.t.Helper()
	return testenv.Must(r.tryPull(r.t.Context(), operation, body))(r.t)
}

// messagesOf checks each message with the official Standard Webhooks library.
func messagesOf(t *testing.T, answer testenv.Answer) []pulled {
	t.Helper()
	var leased struct {
		Messages []pulled `json:"messages"`
	}
	if err := json.Unmarshal([]byte(answer.Body), &leased); err != nil || answer.Status != http.StatusOK || leased.Messages == nil {
		t.Fatalf("the lease request got %d %.200s", answer.Status, answer.Body)
	}
	checker := testenv.Must(standardwebhooks.NewWebhook(apptest.Secret))(t)
	for _, m := range leased.Messages {
		header := http.Header{}
		for name, value := range m.Headers {
			header.Set(name, value)
		}
		testenv.Check(t, checker.Verify(m.Body, header))
	}
	return leased.Messages
}

// leases asks for messages, and must get that many.
func (r *rig) leases(query string, want int) []pulled {
	r.t.Helper()
	messages := messagesOf(r.t, r.pull("lease?"+query, ""))
	if len(messages) != want {
		r.t.Fatalf("lease?%s gave %d messages, want %d", query, len(messages), want)
	}
	return messages
}

func receiptsOf(messages []pulled) string {
	quoted := make([]string, len(messages))
	for i, m := range messages {
		quoted[i] = fmt.Sprintf("%q", m.Receipt)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}

// settles sends an ack or a nack that must come in time.
func (r *rig) settles(operation string, messages ...pulled) {
	r.t.Helper()
	r.pull(operation, `{"receipts":`+receiptsOf(messages)+`}`).Want(r.t, http.StatusOK, `{"expired":[]}`+"\n")
}

// isTooLate sends an ack that must change nothing.
func (r *rig) isTooLate(messages ...pulled) {
	r.t.Helper()
	receipts := receiptsOf(messages)
	r.pull("ack", `{"receipts":`+receipts+`}`).Want(r.t, http.StatusOK, `{"expired":`+receipts+"}\n")
}

// waits starts a long lease request, and returns once it is waiting at the gateway.
func (r *rig) waits(ctx context.Context) <-chan testenv.Answer {
	r.t.Helper()
	answers := make(chan testenv.Answer, 1)
	go func() {
		answer, _ := r.tryPull(ctx, "lease?wait=1m&for=1h", "") // After an error, its status is 0.
		answers <- answer
	}()
	r.awaitWaiting(1)
	return answers
}

func (r *rig) awaitWaiting(consumers int) {
	r.t.Helper()
	line := fmt.Sprintf(`postern_pull_waiting{destination="batch",source="shop"} %d`+"\n", consumers)
	testenv.Eventually(r.t, line, func() bool { return strings.Contains(r.metrics(), line) })
}
