package sqlite

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// This file looks for what is missing before the store is opened. SQLite takes an
// empty file for a new database, and a damaged WAL for a shorter one.

// sizeOf returns -1 for a file that does not exist.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}

// checkPresent refuses a database that has been emptied, and describes the loss if
// it has been deleted. lockSize is the size that the lock file had before this start.
func checkPresent(path string, created bool, lockSize int64) (loss string, err error) {
	missing := "Its file was missing at start, so a new one was made."
	if rescued := latestRescued(path); rescued != "" {
		missing += " Postern once saved a deleted store as " + rescued + ", which you can restore like a backup."
	}
	hasWAL := sizeOf(path+"-wal") > 0
	switch {
	case sizeOf(path) > 0:
		return "", nil
	case !created && (lockSize >= 0 || hasWAL):
		return "", fmt.Errorf("the file is empty, but it has held a store, so its events are missing; "+
			"put a backup in its place and delete its -wal and -shm files, or start with no events by deleting %s", path)
	case hasWAL:
		// SQLite would delete it.
		kept := keptName(path+"-wal", "damaged")
		return missing + " The old WAL is kept as " + kept + ".", os.Rename(path+"-wal", kept)
	case lockSize > 0:
		return missing, nil
	}
	return "", nil
}

func keptName(path, why string) string {
	return path + "." + why + "-" + time.Now().UTC().Format("20060102T150405")
}

// latestRescued returns the newest file that [disk.save] has left beside the store, or "".
func latestRescued(path string) (latest string) {
	entries, _ := os.ReadDir(filepath.Dir(path)) // This only adds to an alert, so it must not stop the start.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(path)+".rescued-") {
			latest = filepath.Join(filepath.Dir(path), entry.Name())
		}
	}
	return latest
}

// recoverWAL has SQLite read the WAL that a crash has left. If that holds fewer
// commits than its index counted, it describes the loss and keeps a copy of the WAL.
func recoverWAL(path string) (loss string, err error) {
	before, _ := readWALIndexOf(path)
	if before.frames == 0 {
		return "", nil
	}
	after, err := recoveredIndex(path)
	if err != nil {
		return "", err
	}
	// After a power cut, the index may be that of an earlier run of the WAL.
	shortened := after.salt == before.salt && after.frames < before.frames
	if !shortened && (after.frames > 0 || before.frames == before.copied) {
		return "", nil
	}
	loss = fmt.Sprintf("At start, its WAL was damaged or missing: %d of its %d pages could be read.",
		after.frames, before.frames)
	kept := keptName(path+"-wal", "damaged")
	if after.frames < before.copied {
		// The database is ahead of what can be read, which would undo some of its pages.
		err = os.Rename(path+"-wal", kept)
	} else if copyFile(path+"-wal", kept) != nil || after.frames == 0 && sizeOf(kept) == 0 {
		_ = os.Remove(kept)
		return loss, nil //nolint:nilerr // The start must not fail for want of room for the copy.
	}
	return loss + " It is kept as " + kept + ".", err
}

func readWALIndexOf(path string) (walIndex, bool) {
	shm, err := os.Open(path + "-shm")
	if err != nil {
		return walIndex{}, false
	}
	defer func() { _ = shm.Close() }() // It was only read.
	return readWALIndex(shm)
}

// recoveredIndex changes neither the database nor the WAL.
func recoveredIndex(path string) (index walIndex, err error) {
	conn, err := sqlite3.Open(uri(path))
	if err != nil {
		return index, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	if _, err := conn.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true); err != nil {
		return index, err
	}
	// The WAL is read before any page, so the index holds even if this fails.
	if err := conn.Exec(`PRAGMA schema_version`); err != nil && !isDamage(err) {
		return index, err
	}
	// Another program that has the file open may be changing the index.
	for range 100 {
		if index, ok := readWALIndexOf(path); ok {
			return index, nil
		}
	}
	return index, nil
}

func copyFile(from, to string) (err error) {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // It was only read.
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func isDamage(err error) bool { return errors.Is(err, sqlite3.CORRUPT) }

// removeIfPresent is os.Remove for a file that need not exist.
func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
