package postern_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/testenv"
)

func TestReconcilerIsAskedUntilSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var minutes []int
		source := shop()
		source.ReconcileAfter, source.Reconcile = 2*time.Minute,
			func(_ context.Context, p inbox.Payment) (inbox.Finding, error) {
				mu.Lock()
				defer mu.Unlock()
				minutes = append(minutes, int(time.Since(p.FirstSeen).Minutes()))
				switch p.Attempt {
				case 1:
					panic("a bug")
				case 2:
					return inbox.Finding{Status: "succeeded"}, errors.New("the provider is away")
				case 3:
					return inbox.Finding{Status: "requires_action"}, nil
				}
				return inbox.Finding{Status: "abandoned after " + p.Status, Final: true}, nil
			}
		s := serveSource(t, source)
		const body = `{"id":"evt_1","type":"payment_intent.processing","data":{"object":{"id":"pi_1","status":"processing"}}}`
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/hooks/shop", strings.NewReader(body))
		request.Header.Set("Stripe-Signature", stripeSignature(body))
		call(s, request).Want(t, http.StatusOK, "ok")

		time.Sleep(18 * time.Minute)
		s.stop()
		if diff := cmp.Diff([]int{2, 3, 5, 9}, minutes); diff != "" {
			t.Errorf("it was asked at these minutes (-want +got):\n%s", diff)
		}
		testenv.Contains(t, s.log.String(), "panic: a bug",
			`"result":"settled","status":"abandoned after requires_action"`,
			`"alert":"payment_stuck","state":"resolved"`)
	})
}
