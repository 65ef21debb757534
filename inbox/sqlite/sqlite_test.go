package sqlite_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

func open(t *testing.T, path string) (*store.Store, model.DestinationID) {
	t.Helper()
	store := testenv.Must(store.Of(testenv.Must(sqlite.Open(t.Context(), path))(t)))(t)
	routes := testenv.Must(store.Routes.Configure(t.Context(),
		model.Registration{Sources: []model.RegisteredSource{{Name: "shop",
			Destinations: []model.RegisteredDestination{{Name: "app"}}}}}))(t)
	return store, routes[model.Route{Source: "shop", Destination: "app"}]
}

func event(n int64, size int) model.Arrival {
	name := strconv.FormatInt(n, 10)
	digest := sha256.Sum256([]byte(name))
	body := make([]byte, size)
	return model.Arrival{
		Source: "shop", EventID: name, Identity: digest, Fingerprint: digest, ReceivedAt: time.Now(),
		Body: body, BodyDigest: sha256.Sum256(body),
	}
}

func wantRefusal(t *testing.T, path, want string) {
	t.Helper()
	if _, err := sqlite.Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("Open(%s) = %v, want an error with %q", filepath.Base(path), err, want)
	}
}

func TestOneUserAtATime(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "a b?#%.db"), filepath.Join(dir, "link.db")
	store, _ := open(t, path)
	testenv.Check(t, os.Symlink(path, link))
	wantRefusal(t, path, "in use by another process")
	wantRefusal(t, link, "in use by another process")
	for _, name := range []string{path, path + "-wal", path + "-shm"} {
		if mode := testenv.Must(os.Stat(name))(t).Mode().Perm(); mode != 0o600 {
			t.Errorf("%s has mode %o, want 600", filepath.Base(name), mode)
		}
	}
	testenv.Check(t, store.Close())
	store, _ = open(t, link)
	testenv.Check(t, store.Close())
}

func TestForeignFormats(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inbox.db")
	store, _ := open(t, path)
	testenv.Check(t, store.Close())
	conn := testenv.Must(sqlite3.Open(path))(t)
	testenv.Check(t, conn.Exec(`INSERT INTO postern_migrations (version_id, is_applied) VALUES (999, 1)`))
	testenv.Check(t, conn.Close())
	wantRefusal(t, path, "its format is version 999")

	text := strings.Repeat("sources: {}\n", 100)
	testenv.Check(t, os.WriteFile(path, []byte(text), 0o600))
	wantRefusal(t, path, "not a SQLite database")
	if string(testenv.Must(os.ReadFile(path))(t)) != text {
		t.Error("the file was changed")
	}
}

// 50 senders run beside a worker, pruning and readers that always overlap.
func TestBusyStoreKeepsItsWALBounded(t *testing.T) {
	const events, size = 800, 256 << 10
	path := filepath.Join(t.TempDir(), "inbox.db")
	store, app := open(t, path)
	defer func() { testenv.Check(t, store.Close()) }()

	sending, stop := context.WithCancel(t.Context())
	var senders, others sync.WaitGroup
	repeat := func(work func() error) {
		others.Go(func() {
			for sending.Err() == nil {
				if err := work(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	var outcomes []model.Outcome
	repeat(func() error {
		grant, err := store.Queue.Exchange(t.Context(), outcomes, model.LeaseRequest{Destination: app, Route: toApp,
			Count: 8, Bytes: 1 << 20, Duration: time.Hour})
		outcomes = nil
		for _, lease := range grant.Leases {
			outcomes = append(outcomes, model.Outcome{Lease: lease, State: model.Delivered})
		}
		return err
	})
	repeat(func() error {
		_, err := store.Retention.PruneEvents(t.Context(), time.Now())
		return err
	})
	for range 2 {
		repeat(func() error {
			_, err := store.Query.Events(t.Context(), model.EventFilter{Type: "*"}, 0, 100)
			return err
		})
	}
	var largest int64
	repeat(func() error {
		time.Sleep(time.Millisecond)
		info, err := os.Stat(path + "-wal")
		if err == nil {
			largest = max(largest, info.Size())
		}
		return err
	})
	var next atomic.Int64
	for range 50 {
		senders.Go(func() {
			for n := next.Add(1); n <= events; n = next.Add(1) {
				if _, err := store.Events.Accept(t.Context(), event(n, size)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	stop()
	others.Wait()
	if written := int64(events * size); largest == 0 || largest > written*2/3 {
		t.Errorf("the WAL reached %d MiB while %d MiB were written", largest>>20, written>>20)
	}
}

// A transaction too large for the cache spills into the WAL before it is undone.
// None of that may land on what the app's own connection commits next.
func TestRollbackBesideAnotherWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inbox.db")
	store, _ := open(t, path)
	defer func() { testenv.Check(t, store.Close()) }()
	app := testenv.Must(sql.Open("sqlite3", path))(t)
	defer func() { testenv.Check(t, app.Close()) }()
	testenv.Must(app.ExecContext(t.Context(), `CREATE TABLE blobs (b BLOB)`))(t)

	err := store.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		testenv.Must(tx.ExecContext(ctx, `INSERT INTO blobs VALUES (randomblob(8700000))`))(t)
		return errors.ErrUnsupported
	})
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Fatal(err)
	}
	kept := bytes.Repeat([]byte("kept"), 1<<19)
	testenv.Must(app.ExecContext(t.Context(), `INSERT INTO blobs VALUES (?)`, kept))(t)
	testenv.Must(store.Events.Accept(t.Context(), event(1, 10)))(t)
	var check string
	var got []byte
	testenv.Check(t, app.QueryRowContext(t.Context(), `SELECT b, (SELECT * FROM pragma_integrity_check) FROM blobs`).Scan(&got, &check))
	if check != "ok" || !bytes.Equal(got, kept) {
		t.Errorf("the check says %q, and the app's row is whole: %t", check, bytes.Equal(got, kept))
	}
}

func TestConnectionStringIsNoPath(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{
		"host=db password=hunter2", "postgress://user:hunter2@db/name", "postgres//user:hunter2@db", "file:app.db?mode=rwc", ":memory:",
	} {
		if _, err := sqlite.Open(t.Context(), path); !strings.Contains(fmt.Sprint(err), "path of a file") ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q) = %v", path, err)
		}
	}
	open(t, "./a b=c.db")
}

var toApp = model.Route{Source: "shop", Destination: "app"}

// A countdownContext ends when Done has been called a number of times.
type countdownContext struct {
	context.Context
	cancel context.CancelFunc
	left   atomic.Int64
}

func (c *countdownContext) Done() <-chan struct{} {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Done()
}

// Wherever Open is cancelled, it must not close the database under a running commit, and must release the file.
func TestCancelledOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inbox.db")
	testenv.Check(t, testenv.Must(sqlite.Open(t.Context(), path))(t).Close())
	for calls := int64(0); ; calls++ {
		ctx := new(countdownContext)
		ctx.Context, ctx.cancel = context.WithCancel(t.Context())
		ctx.left.Store(calls)
		opened, err := sqlite.Open(ctx, path)
		cancelled := ctx.Err() != nil
		ctx.cancel()
		if err == nil {
			testenv.Check(t, opened.Close())
		} else if !cancelled || strings.Contains(err.Error(), "in use") || strings.Contains(err.Error(), "wait for the commit") {
			t.Fatalf("cancelled after %d calls: %v", calls, err)
		}
		if !cancelled {
			return
		}
	}
}
