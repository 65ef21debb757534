package alerting_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
	"github.com/postern/postern/internal/traffic"
)

func (n *node) alert() model.Alert {
	return testenv.Must(n.store.Alerts.Alerts(n.t.Context(), false, 0, 1))(n.t)[0]
}

// reject counts and keeps rejected requests, after a second has passed.
func (n *node) reject(count int, reason string, series ...string) {
	time.Sleep(time.Second)
	counts := map[model.Counter]int64{}
	for _, name := range append(series, "invalid") {
		counts[model.Counter{Subject: "shop", Series: name}] = int64(count)
	}
	testenv.Check(n.t, n.store.Counters.AddCounts(n.t.Context(), model.CounterUpdate{Counts: counts}, time.Second))
	for range count {
		rejected := model.Rejection{ReceivedAt: time.Now(), Reason: reason, Header: []byte{}, Body: []byte{}}
		testenv.Must(n.store.Rejections.KeepRejections(n.t.Context(), "shop", []model.Rejection{rejected}))(n.t)
	}
}

// recoverOldest does to the oldest rejections what a recovery does.
func (n *node) recoverOldest(count int) {
	time.Sleep(time.Second)
	ids := testenv.Must(n.store.Rejections.RejectionIDs(n.t.Context(), model.RejectionFilter{Source: "shop"}))(n.t)
	testenv.Check(n.t, n.store.Rejections.DropRejections(n.t.Context(), ids[:count]))
	meter := traffic.NewMeter(traffic.Parts{
		Counters: n.store.Counters, Events: n.store.Events, Spec: func() *spec.Gateway { return n.gateway },
	})
	meter.RecoveryEnded("shop")
	testenv.Check(n.t, meter.Flush(n.t.Context()))
}

func TestOnlyAFullRecoveryClearsSignatureFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const firing = "critical signature_failures"
		n := newNode(t, fixture.Store(t), "a")
		n.reject(14, "bad_signature")
		n.reject(1, "missing_header")
		n.fires(firing)
		testenv.Contains(t, n.alert().NextStep, "postern rejections causes --source shop", "recover --source shop")
		n.recoverOldest(6)
		n.fires(firing)

		// A request that is rejected after the recovery shows that the cause may not be fixed.
		n.recoverOldest(9)
		n.reject(1, "bad_signature")
		n.fires(firing)

		// A forgery cannot be recovered, and must not keep the alert firing.
		n.reject(1, "bad_signature")
		n.recoverOldest(1)
		n.fires()
		n.reject(2, "bad_signature")
		n.fires(firing)
	})
}

func TestAdviceFitsTheRefusedKey(t *testing.T) {
	for _, c := range []struct {
		key  keys.Key
		want string
	}{
		{keys.Key{State: keys.Expired, CanExtend: true}, "postern keys extend --source shop --id v1"},
		{keys.Key{State: keys.Expired}, "move its not_after"},
		{keys.Key{State: keys.Retired}, "cannot be undone"},
		{keys.Key{State: keys.Pending}, "valid only from"},
		{keys.Key{State: keys.Active}, "is valid now. Then run: postern rejections recover --source shop"},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t, fixture.Store(t), "a")
			n.gateway.Alerts.Disabled = []string{spec.KeyExpiring}
			n.reject(1, "expired_key", "expired_key")
			c.key.Source, c.key.ID, c.key.LastRefused = "shop", "v1", time.Now()
			n.keys = []keys.Key{c.key, {Holder: c.key.Holder, ID: "v0", State: keys.Expired, CanExtend: true}}
			n.fires("critical expired_key_in_use")
			advice := n.alert().NextStep
			testenv.Contains(t, advice, c.want)
			if strings.Contains(advice, "keys extend") != c.key.CanExtend ||
				strings.Contains(advice, "rejections recover") == (c.key.State == keys.Retired) {
				t.Errorf("the advice for a key that is %s: %s", c.key.State, advice)
			}
			n.recoverOldest(1)
			n.fires()
		})
	}
}

func TestAdviceFollowsTheHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, fixture.Store(t), "a")
		n.gateway.Alerts.Disabled = []string{spec.PaymentsBehind}
		testenv.Must(n.store.Events.Accept(t.Context(), fixture.Arrival("1")))(t)
		time.Sleep(time.Hour)
		n.fires()
		time.Sleep(time.Minute)
		n.fires("warning backlog_growing")
		testenv.Contains(t, n.alert().Clears, "It clears by itself")

		n.gateway.Sources[0].Destinations[0].Paused = true
		n.fires("warning backlog_growing")
		testenv.Contains(t, n.alert().NextStep, "no command ends that")
		testenv.Contains(t, n.alert().Clears, "It does not clear by itself")
	})
}
