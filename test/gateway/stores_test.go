package gateway_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// A backend is an empty store, which a test can change behind the gateway's back.
type backend struct {
	t *testing.T
	// location is a file's path, or a URL of the server.
	location string
	server   *testenv.Postgres
}

// onEachStore runs every test on SQLite and on PostgreSQL.
func onEachStore(t *testing.T, tests map[string]func(*testing.T, backend)) {
	t.Helper()
	server := testenv.NewPostgres(t)
	for name, test := range tests {
		t.Run(name+"/SQLite", func(t *testing.T) {
			t.Parallel()
			test(t, backend{t: t, location: filepath.Join(t.TempDir(), "inbox.db")})
		})
		t.Run(name+"/PostgreSQL", func(t *testing.T) {
			t.Parallel()
			test(t, backend{t: t, location: server.Database(t), server: server})
		})
	}
}

func (b backend) setting() string { return "store: " + b.location + "\n" }

// exec runs a statement, in which tables' names start with @.
func (b backend) exec(statement string, args ...any) {
	b.t.Helper()
	b.use(statement, func(db *sql.DB, statement string) {
		testenv.Must(db.ExecContext(b.t.Context(), statement, args...))(b.t)
	})
}

// query reads one value.
func (b backend) query(query string, into any) {
	b.t.Helper()
	b.use(query, func(db *sql.DB, query string) {
		testenv.Check(b.t, db.QueryRowContext(b.t.Context(), query).Scan(into))
	})
}

func (b backend) use(statement string, run func(db *sql.DB, statement string)) {
	b.t.Helper()
	driver, prefix, location := "pgx", "postern.", b.location
	if b.server == nil {
		driver, prefix, location = "sqlite3", "postern_", "file:"+b.location+"?_pragma=busy_timeout(60000)"
	}
	db := testenv.Must(sql.Open(driver, location))(b.t)
	defer func() { testenv.Check(b.t, db.Close()) }()
	run(db, strings.ReplaceAll(statement, "@", prefix))
}

// backUp copies a store that no gateway is using.
func (b backend) backUp() backend {
	b.t.Helper()
	if b.server != nil {
		name, _, _ := strings.Cut(filepath.Base(b.location), "?")
		return backend{t: b.t, location: b.server.Database(b.t, "TEMPLATE", name), server: b.server}
	}
	backup := backend{t: b.t, location: filepath.Join(b.t.TempDir(), "backup.db")}
	testenv.Check(b.t, os.WriteFile(backup.location, testenv.Must(os.ReadFile(b.location))(b.t), 0o600))
	return backup
}
