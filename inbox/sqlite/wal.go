package sqlite

import (
	"time"

	"github.com/ncruces/go-sqlite3"
)

const (
	// checkpointPages is large so that a page which changes in every commit
	// is copied to the database once, not each time.
	checkpointPages = 8192
	pageBytes       = 4096
	walSizeLimit    = 64 << 20

	busyTimeout = 2 * time.Second
	// readerWait is how long a checkpoint may hold up commits.
	readerWait = 250 * time.Millisecond
)

// boundWAL replaces SQLite's automatic checkpoint, which never waits: readers
// that overlap one another would let the WAL grow without end.
func boundWAL(conn *sqlite3.Conn, files *disk) {
	// triedAt is the size at which a checkpoint last failed to restart the WAL.
	triedAt := 0
	conn.WALHook(func(conn *sqlite3.Conn, schema string, pages int) error {
		limit, mode := checkpointPages, sqlite3.CHECKPOINT_RESTART
		if bytes := files.walLimit(); bytes > 0 {
			limit, mode = int(bytes/pageBytes), sqlite3.CHECKPOINT_TRUNCATE
		}
		if pages < triedAt {
			triedAt = 0
		}
		// Some other program's long read must not slow every commit, so the
		// next try waits for more pages.
		if pages < limit || pages < triedAt+limit/2 {
			return nil
		}
		files.noteWritten()
		// The commit is already on disk, so a failed checkpoint must not fail it.
		_ = conn.BusyTimeout(readerWait)
		if _, _, err := conn.WALCheckpoint(schema, mode); err != nil {
			triedAt = pages
		}
		_ = conn.BusyTimeout(busyTimeout)
		return nil
	})
}
