package ledger_test

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
)

// On PostgreSQL, an event can be committed after one with a higher row number has been read.
func TestALateCommitIsReadBeforeTheNextEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opened := testenv.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "postern.db")))(t)
		defer func() { testenv.Check(t, opened.Close()) }()
		s, g := testenv.Must(store.Of(opened))(t), fixture.Gateway(t)
		testenv.Must(s.Routes.Configure(t.Context(), fixture.Registration(nil)))(t)
		reports, log := fixture.Telemetry()
		l := ledger.New(s.Ledger, s.Stuck, func() *spec.Gateway { return g }, reports)
		ctx, stop := context.WithCancel(t.Context())
		defer synctest.Wait()
		defer stop()
		go l.Run(ctx)

		accept := func(payment, status string) { testenv.Must(s.Events.Accept(t.Context(), report(payment, status)))(t) }
		mark := func(event string, state int64) {
			testenv.Check(t, opened.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, `UPDATE postern_events SET unread = $1 WHERE event_id = $2`, state, event)
				return err
			}))
		}
		read := func() {
			l.Wake(fixture.Route.Source)
			time.Sleep(100 * time.Millisecond)
		}

		// Each turn lies between two polls. Together, they give the reader time to move on several times.
		time.Sleep(300 * time.Millisecond)
		for turn := range 20 {
			late := fmt.Sprint("late", turn)
			accept(late, "paid")
			mark(late+" paid", record.Done)
			accept(fmt.Sprint("other", turn), "paid")
			read()
			mark(late+" paid", record.UnreadNew)
			accept(late, "reversed")
			read()
			for _, change := range []string{"paid", "reversed"} {
				testenv.Contains(t, log.String(), fmt.Sprintf(`"type":"payment.%s","payment_id":%q`, change, late))
			}
			time.Sleep(6800 * time.Millisecond)
		}
	})
}

// A drainingStore always has a backlog of deliveries.
type drainingStore struct{ ledger.Store }

func (drainingStore) IsDraining() bool { return true }

func TestDeliveriesGoFirstUnlessAnAppWaitsForPayments(t *testing.T) {
	for _, takesPayments := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			opened := testenv.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "postern.db")))(t)
			defer func() { testenv.Check(t, opened.Close()) }()
			s, g := testenv.Must(store.Of(opened))(t), fixture.Gateway(t)
			g.Sources[0].Destinations = []spec.Destination{{Name: "app", Payments: takesPayments}}
			testenv.Must(s.Routes.Configure(t.Context(), fixture.Registration(nil)))(t)
			reports, log := fixture.Telemetry()
			l := ledger.New(drainingStore{s.Ledger}, s.Stuck, func() *spec.Gateway { return g }, reports)
			ctx, stop := context.WithCancel(t.Context())
			defer synctest.Wait()
			defer stop()
			go l.Run(ctx)

			time.Sleep(100 * time.Millisecond)
			testenv.Must(s.Events.Accept(t.Context(), report("first", "paid")))(t)
			l.Wake(fixture.Route.Source)
			time.Sleep(100 * time.Millisecond)
			if isRead := strings.Contains(log.String(), "payment.paid"); isRead != takesPayments {
				t.Errorf("the app takes payments: %t; the event was read at once: %t", takesPayments, isRead)
			}
			time.Sleep(time.Second)
			testenv.Contains(t, log.String(), "payment.paid")
		})
	}
}

func report(payment, status string) model.Arrival {
	a := fixture.Arrival(payment + " " + status)
	a.Body = fmt.Appendf(nil, `{"payment_id":%q,"status":%q}`, payment, status)
	a.BodyDigest = sha256.Sum256(a.Body)
	return a
}
