package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// A reserve keeps a disk from filling so far that the store cannot free its own
// space. Deleting rows is a write too, and so needs room in the WAL.
//
// Once the disk is nearly full, it does three things. New events are refused while
// one share of the disk is still free. The WAL is kept to half a share. And a file
// holds one more share, to be deleted if another program takes the rest.
type reserve struct {
	path string

	mu sync.Mutex
	// failedAt is when writing the file last failed.
	failedAt time.Time
}

const (
	// A disk with less than nearlyFull free is watched closely.
	nearlyFull = 1 << 30
	// A share is largestShare, or one part in smallDiskParts of a small disk.
	largestShare   = 20 << 20
	smallDiskParts = 16
	// freePagesKept is how many bytes of free pages are kept for recording deliveries.
	freePagesKept = 256 << 10
)

// space returns the disk's free bytes, and the size of a share.
func (r *reserve) space() (free, share int64) {
	free, total := diskSpace(r.path)
	return free, min(largestShare, total/smallDiskParts)
}

func (r *reserve) file() string { return r.path + ".reserve" }

// FreeSpace returns how many bytes of events may be added. It counts the free pages inside the file too, because
// pruning does not shrink the file.
func (r *reserve) FreeSpace(conn *sql.Conn) (int64, error) {
	free, share := r.space()
	// What is stored is written twice: to the WAL, and then to the database.
	if free >= nearlyFull {
		return (free - share) / 2, nil
	}
	var dbBytes, freePageBytes int64
	if err := conn.QueryRowContext(context.Background(), `
		SELECT page_count * page_size, freelist_count * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
	).Scan(&dbBytes, &freePageBytes); err != nil {
		return 0, err
	}
	// The next checkpoint will take this much of the disk.
	free -= max(dbBytes-sizeOf(r.path), 0)
	// It will also give back the WAL.
	walBytes := min(max(sizeOf(r.path+"-wal"), 0), share/2)
	byGrowing := (free + walBytes - share) / 2
	byReusing := min(freePageBytes-freePagesKept, free-share/4)
	return max(byGrowing, byReusing), nil
}

// walLimit returns the size at which the WAL must be emptied, or 0 for the usual.
func (r *reserve) walLimit() int64 {
	if free, share := r.space(); free < nearlyFull {
		return share / 2
	}
	return 0
}

// adjust makes or deletes the reserve's file, and reports whether the disk was full.
func (r *reserve) adjust() (full bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	free, share := r.space()
	switch full = free < share/4; {
	case full || free > 2*nearlyFull:
		_ = os.Remove(r.file()) // Usually there is none.
	case free < nearlyFull && free > 3*share && sizeOf(r.file()) < share && time.Since(r.failedAt) > time.Minute:
		if r.fill(share) != nil {
			r.failedAt = time.Now()
			_ = os.Remove(r.file())
		}
	}
	return full
}

func (r *reserve) fill(size int64) error {
	file, err := os.OpenFile(r.file(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	// Random bytes, since a file system may store zeros in no space at all.
	_, err = io.CopyN(file, rand.Reader, size)
	return errors.Join(err, file.Close())
}
