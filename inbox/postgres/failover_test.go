package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

// The server reports a cancelled wait with a warning, which this one is set to hide.
func TestSynchronousStandbyHasAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	primary := testenv.NewPostgres(t, "synchronous_standby_names=walreceiver", "client_min_messages=error")
	standby := primary.Standby()
	url := primary.Database(t)
	follower := testenv.Connect(t, strings.Replace(url, primary.Address, standby.Address, 1))
	testenv.Eventually(t, "the standby's database", func() bool { return follower.PingContext(t.Context()) == nil })
	store, operator := open(t, strings.Replace(url, primary.Address, standby.Address+","+primary.Address, 1)), testenv.Connect(t, url)
	register(t, store)
	testenv.Must(store.Events.Accept(t.Context(), event(0)))(t)

	// Cancelled, the first attempt commits on the primary alone. The second is its replay.
	standby.Crash()
	for attempt := range 2 {
		answer := make(chan error, 1)
		go func() {
			_, err := store.Events.Accept(t.Context(), event(1))
			answer <- err
		}()
		testenv.Eventually(t, "an answer", func() bool {
			testenv.Must(operator.ExecContext(t.Context(),
				`SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`))(t)
			return len(answer) > 0
		})
		if err := <-answer; !strings.Contains(fmt.Sprint(err), "synchronous standby") {
			t.Fatalf("attempt %d without the standby: %v", attempt, err)
		}
	}

	wantReplay := func(n int) {
		t.Helper()
		var receipt model.Receipt
		testenv.Eventually(t, "an acknowledgement", func() bool {
			var err error
			receipt, err = store.Events.Accept(t.Context(), event(n))
			return err == nil
		})
		if receipt.Result != model.Replay {
			t.Errorf("event %d: got %+v, want a replay", n, receipt)
		}
	}
	standby.Start()
	wantReplay(1)
	primary.Crash()
	standby.Promote()
	wantReplay(0)
	wantReplay(1)
}
