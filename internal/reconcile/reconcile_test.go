package reconcile_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/reconcile"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
)

// start stores one open payment. It returns a function that runs a round, and returns the payment after that.
func start(t *testing.T, settings spec.Reconcile) (round func() model.Payment, log *testenv.Log) {
	store, g := fixture.Store(t), fixture.Gateway(t)
	settings.Timeout = time.Minute
	g.Sources[0].Reconcile = settings
	a := fixture.Arrival("1")
	a.Object, a.ObjectKey, a.Status, a.Rank = "pay_1", a.Identity[:], "pending", 2
	a.Body = []byte(`{"payment_id":"pay_1","status":"pending"}`)
	a.BodyDigest = sha256.Sum256(a.Body)
	testenv.Must(store.Events.Accept(t.Context(), a))(t)
	testenv.Must(store.Ledger.Read(t.Context(), ledger.Settings(g), model.ReadRequest{Source: a.Source}))(t)
	reports, log := fixture.Telemetry()
	r := reconcile.New(store.Stuck, func() *spec.Gateway { return g }, new(httpclient.Pool), reports)
	return func() model.Payment {
		testenv.Check(t, r.Round(t.Context()))
		r.Wait()
		found, err := store.Query.Payments(t.Context(), model.PaymentFilter{}, model.SearchLimits{Limit: 1})
		testenv.Check(t, err)
		return found.Items[0]
	}, log
}

func TestAsksWithBackoffUntilThePaymentIsFinal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []time.Duration
		began := time.Now()
		ask := func(_ context.Context, p inbox.Payment) (inbox.Finding, error) {
			asked = append(asked, time.Since(began))
			switch p.Attempt {
			case 1:
				return inbox.Finding{}, errors.New("the provider is down")
			case 2:
				panic("a bug")
			case 3:
				return inbox.Finding{Final: true}, nil
			}
			return inbox.Finding{Status: "paid"}, nil
		}
		round, log := start(t, spec.Reconcile{After: 90 * time.Second, Ask: ask})
		for range 20 {
			time.Sleep(time.Minute)
			round()
		}
		const m = time.Minute
		if want := []time.Duration{2 * m, 3 * m, 5 * m, 9 * m}; !slices.Equal(asked, want) {
			t.Errorf("asked at %v, want %v", asked, want)
		}
		if p := round(); p.State != model.PaymentFinal || p.Status != "paid" {
			t.Errorf("got %+v, want it to be paid", p)
		}
		testenv.Contains(t, log.String(), "the provider is down", "panic: a bug", "is final and names no status")
	})
}

func TestAnswersOfAService(t *testing.T) {
	for answer, want := range map[string]struct{ result, status, err string }{
		``:                           {result: "open"},
		`{"status":"confirmed"}`:     {result: "open", status: "confirmed"},
		`{"status":"paid"}`:          {result: "settled", status: "paid"},
		`{"status":-1,"final":true}`: {result: "settled", status: "-1"},
		`<html>`:                     {result: "failed", err: "must be empty, or JSON"},
	} {
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, answer)
		}))
		t.Cleanup(service.Close)
		round, log := start(t, spec.Reconcile{After: time.Millisecond, Endpoint: spec.Endpoint{URL: service.URL}})
		testenv.Eventually(t, "the question", func() bool {
			round()
			return len(log.Lines("reconciliation")) > 0
		})
		got := log.Lines("reconciliation")[0]
		if got["result"] != want.result || got["status"] != want.status {
			t.Errorf("%s: got %v, want %+v", answer, got, want)
		}
		testenv.Contains(t, got["error"], want.err)
	}
}
