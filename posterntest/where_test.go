package posterntest_test

import (
	"context"
	"slices"
	"testing"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/posterntest"
	"github.com/postern/postern/verify"
)

func TestSendDoesNotWaitForAFilteredEvent(t *testing.T) {
	var got []string
	g := posterntest.Start(t, postern.Config{Sources: []postern.Source{{
		Name:   "shop",
		Verify: verify.Config{Provider: "stripe", Keys: []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(secret)}}},
		Deliver: []postern.Destination{{
			Where: map[string][]string{"livemode": {"true"}},
			Handle: func(_ context.Context, d *inbox.Delivery) error {
				got = append(got, d.EventID)
				return nil
			},
		}},
	}}})
	testenv.Check(t, g.Send("shop", `{"id":"test","livemode":false}`))
	testenv.Check(t, g.Send("shop", `{"id":"live","livemode":true}`))
	if !slices.Equal(got, []string{"live"}) {
		t.Errorf("the handler got %q", got)
	}
}
