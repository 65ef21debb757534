package sqlite_test

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// churn leaves old rows in every kind of unused space, as an older version or an app may have done. Only the rows that
// stay have the word KEPT.
func churn(t *testing.T, path string) {
	t.Helper()
	app := testenv.Must(sql.Open("sqlite3", path))(t)
	defer func() { testenv.Check(t, app.Close()) }()
	tx := testenv.Must(app.BeginTx(t.Context(), nil))(t)
	exec := func(statement string, args ...any) { testenv.Must(tx.ExecContext(t.Context(), statement, args...))(t) }
	exec(`CREATE TABLE rows (id INTEGER PRIMARY KEY, text BLOB); CREATE TABLE keyed (id INTEGER PRIMARY KEY, text BLOB) WITHOUT ROWID`)
	random := rand.New(rand.NewPCG(1, 2))
	for _, table := range []string{"rows", "keyed"} {
		for i := range 3000 {
			word := []string{"GONE.", "KEPT."}[random.IntN(2)]
			size := []int{1, 20, 200, 2000}[random.IntN(4)]
			exec(`REPLACE INTO `+table+` VALUES (?, ?)`, random.IntN(1500), bytes.Repeat([]byte(word), 1+random.IntN(size)))
			if i%1000 == 999 {
				exec(`DELETE FROM ` + table + ` WHERE instr(text, CAST('GONE' AS BLOB))`)
			}
		}
	}
	testenv.Check(t, tx.Commit())
}

// contentOf returns a digest of the rows that churn has left, after checking the whole file.
func contentOf(t *testing.T, path string) (sum [sha256.Size]byte) {
	t.Helper()
	app := testenv.Must(sql.Open("sqlite3", path))(t)
	defer func() { testenv.Check(t, app.Close()) }()
	var verdict string
	var all []byte
	testenv.Check(t, app.QueryRowContext(t.Context(), `
		SELECT (SELECT group_concat(integrity_check) FROM pragma_integrity_check),
			(SELECT group_concat(id || hex(text)) FROM (SELECT * FROM rows UNION ALL SELECT * FROM keyed))`).Scan(&verdict, &all))
	if verdict != "ok" {
		t.Fatalf("the file is damaged: %s", verdict)
	}
	return sha256.Sum256(all)
}

func isOnDisk(t *testing.T, path, text string) (found bool) {
	t.Helper()
	for _, file := range []string{path, path + "-wal"} {
		found = found || bytes.Contains(testenv.Must(os.ReadFile(file))(t), []byte(text))
	}
	return found
}

func erase(t *testing.T, s *store.Store) {
	t.Helper()
	a := event(-1, 10)
	a.Source = "archive"
	id := testenv.Must(s.Events.Accept(t.Context(), a))(t).ID
	events := testenv.Must(s.Query.Events(t.Context(), model.EventFilter{ID: id}, 0, 1))(t)
	testenv.Must(s.Retention.Erase(t.Context(), model.ErasureRequest{Events: events}))(t)
}

func openArchive(t *testing.T, path string) *store.Store {
	t.Helper()
	s, _ := open(t, path)
	t.Cleanup(func() { testenv.Check(t, s.Close()) })
	testenv.Must(s.Routes.Configure(t.Context(), model.Registration{Sources: []model.RegisteredSource{{Name: "archive"}}}))(t)
	return s
}

func TestWipeRemovesEveryOldRowWhileEventsArrive(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "inbox.db")
	churn(t, path)
	want := contentOf(t, path)
	s := openArchive(t, path)
	erase(t, s)
	if !isOnDisk(t, path, "GONE") {
		t.Fatal("SQLite has left nothing to wipe")
	}

	var arrived atomic.Int64
	var wiped atomic.Bool
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() {
			for !wiped.Load() {
				n := arrived.Add(1)
				a := event(n, 0)
				a.Source, a.Body = "archive", bytes.Repeat(fmt.Append(nil, n, " "), int(n%50*40)+1)
				a.BodyDigest = sha256.Sum256(a.Body)
				if _, err := s.Events.Accept(t.Context(), a); err != nil {
					t.Error(err)
				}
			}
		})
	}
	testenv.Eventually(t, "the first events", func() bool { return arrived.Load() > 20 })
	left, err := s.Retention.Wipe(t.Context())
	wiped.Store(true)
	senders.Wait()
	if left != "" || err != nil || isOnDisk(t, path, "GONE") {
		t.Errorf("Wipe = %q, %v; the old rows are on disk: %t", left, err, isOnDisk(t, path, "GONE"))
	}
	if contentOf(t, path) != want {
		t.Error("the app's rows have changed")
	}
	events := testenv.Must(s.Query.Events(t.Context(), model.EventFilter{}, 0, int(arrived.Load())+2))(t)
	for _, e := range events {
		if damage := testenv.Must(s.Query.Detail(t.Context(), e))(t).Damage; damage != "" {
			t.Errorf("%s: %s", e.EventID, damage)
		}
	}
	if len(events) != int(arrived.Load())+1 {
		t.Errorf("%d events are stored, want %d", len(events), arrived.Load()+1)
	}
}

func TestWipeLeavesAFileWithAutoVacuumAlone(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "inbox.db")
	app := testenv.Must(sql.Open("sqlite3", path))(t)
	testenv.Must(app.ExecContext(t.Context(), `PRAGMA auto_vacuum = full; CREATE TABLE own (n)`))(t)
	testenv.Check(t, app.Close())
	s := openArchive(t, path)
	erase(t, s)
	testenv.Contains(t, testenv.Must(s.Retention.Wipe(t.Context()))(t), "auto_vacuum", "VACUUM")
}
