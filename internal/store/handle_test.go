package store_test

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

// The app's table has the bare name of one of ours.
func (f *fixture) createAppTable() {
	testenv.Check(f, f.store.Transact(f.Context(), func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `CREATE TABLE events (n INTEGER); `+inbox.OnceSchema)
		return err
	}))
}

func credit(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO events VALUES (1)`)
	return err
}

func (f *fixture) credits() (n int) {
	f.Helper()
	testenv.Check(f, f.store.Transact(f.Context(), func(ctx context.Context, tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `SELECT count(*) FROM events`).Scan(&n)
	}))
	return n
}

func testHandlersCommitOnce(f *fixture) {
	f.createAppTable()
	id := f.accept(arrival("a", ""), model.New)
	testenv.Check(f, f.store.Queue.Handle(f.Context(), f.lease("app", "a")[0], credit))
	// The outcome is never recorded.
	f.crash()
	again := func(state model.DeliveryState, want int) {
		f.Helper()
		lease := f.lease("app", "a")[0]
		testenv.Check(f, f.store.Queue.Handle(f.Context(), lease, credit))
		f.finish(state, lease)
		equal(f, "credits", f.credits(), want)
	}
	redeliver := func(force bool, want model.RedeliverCount) {
		f.Helper()
		equal(f, "redelivery", testenv.Must(f.store.Redelivery.Redeliver(f.Context(), model.EventFilter{ID: id},
			model.RedeliverOptions{Force: force}))(f), want)
	}
	// As when the answer to the last attempt's commit is lost.
	again(model.Dead, 1)
	redeliver(true, model.RedeliverCount{Events: 1, Deliveries: 1})
	again(model.Delivered, 1)

	redeliver(false, model.RedeliverCount{Handled: 1})
	f.lease("app")
	redeliver(true, model.RedeliverCount{Events: 1, Deliveries: 1})
	again(model.Delivered, 2)

	// A pruned event's row may be used again.
	testenv.Must(f.store.Retention.PruneEvents(f.Context(), f.clock.Now().Add(time.Hour)))(f)
	f.add(arrival("b", ""))
	testenv.Check(f, f.store.Queue.Handle(f.Context(), f.lease("app", "b")[0], credit))
	equal(f, "credits", f.credits(), 3)

	for i, c := range []struct {
		consumer string
		result   error
		first    bool
	}{{"a", errors.ErrUnsupported, true}, {"a", nil, true}, {"a", nil, false}, {"b", nil, true}} {
		err := f.store.Transact(f.Context(), func(ctx context.Context, tx *sql.Tx) error {
			equal(f, "first time", testenv.Must(inbox.Once(ctx, tx, c.consumer, "'"+id))(f), c.first)
			return c.result
		})
		if !errors.Is(err, c.result) {
			f.Errorf("Once, case %d: got %v, want %v", i, err, c.result)
		}
	}
}

func testFailingHandlers(f *fixture) {
	f.createAppTable()
	f.add(arrival("a", ""))
	lease := f.lease("app", "a")[0]
	for name, after := range map[string]func(context.Context, *sql.Tx) error{
		"an error":   func(context.Context, *sql.Tx) error { return errors.ErrUnsupported },
		"a rollback": func(_ context.Context, tx *sql.Tx) error { return tx.Rollback() },
		"an overrun": func(ctx context.Context, _ *sql.Tx) error {
			<-ctx.Done()
			// The store goes on while the handler does not return.
			f.add(about("p", "b", 0))
			return nil
		},
		// SQLite ends the transaction here, and would commit each later statement.
		"a swallowed error": func(ctx context.Context, tx *sql.Tx) error {
			_, _ = tx.ExecContext(ctx, `INSERT OR ROLLBACK INTO postern_once (consumer) VALUES (NULL)`)
			_ = credit(ctx, tx)
			return nil
		},
	} {
		err := f.store.Queue.Handle(f.Context(), lease, func(ctx context.Context, tx *sql.Tx) error {
			testenv.Check(f, credit(ctx, tx))
			return after(ctx, tx)
		})
		if err == nil || errors.Is(err, model.ErrNotRun) {
			f.Errorf("%s: got %v, want the handler's failure", name, err)
		}
		equal(f, "credits after "+name, f.credits(), 0)
	}
	testenv.Check(f, f.store.Queue.Handle(f.Context(), lease, credit))
	equal(f, "credits", f.credits(), 1)
}

func testHandlersAreFenced(f *fixture) {
	f.createAppTable()
	f.add(arrival("a", ""))
	late := f.lease("app", "a")[0]
	refused := func(when string) {
		f.Helper()
		if err := f.store.Queue.Handle(f.Context(), late, credit); !errors.Is(err, model.ErrNotRun) {
			f.Errorf("%s: got %v, want ErrNotRun", when, err)
		}
	}
	f.clock.Sleep(leaseTime)
	refused("after the lease's end")
	current := f.lease("app", "a")[0]
	refused("under another's lease")
	equal(f, "credits", f.credits(), 0)
	if f.db.shared {
		testenv.Check(f, f.store.Queue.Handle(f.Context(), current, func(context.Context, *sql.Tx) error {
			f.clock.Sleep(leaseTime)
			f.lease("app")
			return nil
		}))
	}
}
