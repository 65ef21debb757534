package restores

import (
	"context"
	"database/sql"

	"github.com/postern/postern/internal/store/db"
)

// Progress says how far a SQLite store has come. It is also kept outside the database file, so that an older file shows.
type Progress struct {
	Starts int64 `json:"starts,omitempty"`
	// LastRecord is the id of the latest audit record.
	LastRecord int64 `json:"last_record,omitempty"`
}

// SQLite is the [Backend] for a SQLite file.
type SQLite struct {
	// Earlier is what Keep was last given, before this start. Keep is called only with what has been committed.
	Earlier Progress
	Keep    func(Progress)

	current, kept Progress
}

// MarkBackup must run before the migrations. SQLite's backup gives the copy the schema version 1, which a store that
// has made its own tables is far beyond. A migration would raise that version, so a view keeps the sign until Start.
func MarkBackup(ctx context.Context, file *sql.DB) error {
	var isCopy bool
	err := file.QueryRowContext(ctx, `
		SELECT schema_version = 1 AND EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'postern_sources')
		FROM pragma_schema_version`).Scan(&isCopy)
	if isCopy {
		_, err = file.ExecContext(ctx, `CREATE VIEW IF NOT EXISTS postern_is_backup AS SELECT 1`)
	}
	return err
}

// Start runs in the first transaction. With lostFiles, the store is known to lack commits for another reason.
func (s *SQLite) Start(t *db.Tx, lostFiles bool) {
	starts := t.Query(`SELECT starts FROM postern_origin`).Int()
	lastRecord := t.Query(`SELECT coalesce(max(id), 0) FROM postern_audit`).Int()
	switch {
	case t.Query(`SELECT 1 FROM sqlite_schema WHERE name = 'postern_is_backup'`).Exists():
		note(t, "Its file is a backup.")
		t.Exec(`DROP VIEW postern_is_backup`)
	case lastRecord < s.Earlier.LastRecord:
		note(t, "It lacks audit records that its .lock file has counted.")
	case starts < s.Earlier.Starts && !lostFiles:
		note(t, "Its file is older than its .lock file.")
	}
	s.current.Starts = max(starts, s.Earlier.Starts) + 1
	t.Exec(`UPDATE postern_origin SET starts = $1`, s.current.Starts)
}

//nolint:unparam // It is a [Backend].
func (s *SQLite) check(_ context.Context, _ *db.DB, lastRecord int64) error {
	s.current.LastRecord = lastRecord
	if s.current != s.kept {
		s.Keep(s.current)
		s.kept = s.current
	}
	return nil
}
