package alerting_test

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
)

// newStripeNode returns a node whose source has a lookup. Nothing asks the API.
func newStripeNode(t *testing.T) *node {
	n := newNode(t, fixture.Store(t), "a")
	s := &n.gateway.Sources[0]
	s.Scheme = testenv.Must(scheme.Preset("stripe"))(t)
	s.Lookup, s.Reconcile.After = spec.DefaultLookup(s.Scheme.API), 0
	testenv.Check(t, n.gateway.BuildVerifiers())
	n.gateway.Alerts.Disabled = []string{spec.BacklogGrowing}
	return n
}

func (n *node) summary() string {
	return testenv.Must(n.store.Alerts.Alerts(n.t.Context(), false, 0, 1))(n.t)[0].Summary
}

func TestAPaymentThatWaitsForItsLookupIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newStripeNode(t)
		paid := fixture.Arrival("1")
		paid.Body = []byte(`{"id":"evt_1","type":"payment_intent.succeeded","livemode":true,"data":{"object":` +
			`{"id":"pi_1","status":"succeeded","amount":2000,"amount_received":2000,"currency":"usd"}}}`)
		paid.BodyDigest = sha256.Sum256(paid.Body)
		testenv.Must(n.store.Events.Accept(t.Context(), paid))(t)
		testenv.Must(n.store.Ledger.Read(t.Context(), ledger.Settings(n.gateway), model.ReadRequest{Source: "shop"}))(t)
		for range 5 {
			n.fires()
			time.Sleep(time.Minute)
		}
		n.fires()
		time.Sleep(15 * time.Second)
		n.fires("warning lookups_behind")
		testenv.Contains(t, n.summary(), "1 paid payment waits", "5m")
		n.gateway.Sources[0].Lookup = nil
		n.fires()
	})
}

func TestAFullQueueOfHintsIsReported(t *testing.T) {
	n := newStripeNode(t)
	var senders sync.WaitGroup
	const count = 50
	for sender := range count {
		senders.Go(func() {
			for i := range model.MaxNewHints / count {
				hint := payment.Hint{Request: "intent", Kind: payment.KindPayment, ID: fmt.Sprint("pi_", sender, "_", i)}
				if err := n.store.Ledger.SaveHint(t.Context(), "shop", hint, false); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	n.fires("warning lookups_behind")
	testenv.Contains(t, n.summary(), "full of hints")
}
