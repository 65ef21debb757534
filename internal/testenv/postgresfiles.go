package testenv

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Dump returns what pg_dump makes of the store in a database. Restore loads that into a database, in the place of its store.
func (p *Postgres) Dump(url string) []byte {
	p.t.Helper()
	return Must(serverCommand(p.t, p.dir, "pg_dump", "--schema", "postern", "--clean", "--if-exists", url).Output())(p.t)
}

// Restore loads what Dump has returned.
func (p *Postgres) Restore(url string, dump []byte) {
	p.t.Helper()
	command := serverCommand(p.t, p.dir, "psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", url)
	command.Stdin = bytes.NewReader(dump)
	if output, err := command.CombinedOutput(); err != nil {
		p.t.Fatalf("psql: %v\n%s", err, output)
	}
}

// RecoveredCopy starts another server from a base backup, and ends its recovery at a target, as after a mistake.
func (p *Postgres) RecoveredCopy() *Postgres {
	p.t.Helper()
	s := &Postgres{t: p.t, Address: FreeAddress(p.t), dir: serverDir(p.t), settings: []string{
		"recovery_target=immediate", "recovery_target_action=promote",
	}}
	return s.create("pg_basebackup", "-d", p.adminURL(), "-R", "-c", "fast")
}

// DataFilesHave reports whether the files of a database's tables and catalogs have a text. The WAL is not among them.
func (p *Postgres) DataFilesHave(url, text string) (found bool) {
	p.t.Helper()
	var folder string
	Exec(p.t, url, `CHECKPOINT`)
	Check(p.t, Connect(p.t, url).QueryRowContext(p.t.Context(),
		`SELECT 'base/' || oid FROM pg_database WHERE datname = current_database()`).Scan(&folder))
	for _, file := range Must(filepath.Glob(filepath.Join(p.dir, folder, "*")))(p.t) {
		content, err := os.ReadFile(file)
		if !errors.Is(err, fs.ErrNotExist) {
			Check(p.t, err)
		}
		found = found || strings.Contains(string(content), text)
	}
	return found
}
