package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/ncruces/go-sqlite3"
)

// A disk watches the files of an open store.
//
// A process can go on writing to a file that has been deleted or replaced, and
// every commit succeeds. All of that is gone at the next start.
type disk struct {
	path string
	*reserve
	db, wal, shm watchedFile
	written      writtenPages

	// anchor is a connection that lasts as long as the store. It keeps SQLite from
	// deleting the WAL, and still reaches the files when their names are gone.
	anchorMu sync.Mutex
	anchor   *sqlite3.Conn
	rescuing sync.WaitGroup

	mu sync.Mutex
	// last is what the database file was like at the last check.
	last dbState
	// overwritten is set for good once a file's content has been replaced.
	overwritten error
	// rescue says what became of the data of files that were taken away.
	rescue string
}

// A watchedFile is one of the store's three files, held open. Only a wipe writes through it.
type watchedFile struct {
	*os.File
	opened fs.FileInfo
}

func (f *watchedFile) open(path string) (err error) {
	if f.File, err = os.OpenFile(path, os.O_RDWR, 0); err == nil {
		f.opened, err = f.Stat()
	}
	return err
}

// sizeInPlace returns false if the file's name no longer leads to it.
func (f *watchedFile) sizeInPlace() (size int64, ok bool) {
	info, err := os.Stat(f.Name())
	if errors.Is(err, fs.ErrPermission) {
		// A program may give up its rights after it has opened the store.
		info, err = f.Stat()
	}
	if err != nil || !os.SameFile(info, f.opened) {
		return 0, false
	}
	return info.Size(), true
}

// A dbState describes the database file. SQLite changes that file only in a checkpoint.
type dbState struct {
	header [100]byte
	size   int64
	index  walIndex
}

// watch opens the files of a database that is in WAL mode. Close must be called, also after an error.
func (d *disk) watch() (err error) {
	if d.anchor, err = sqlite3.Open(uri(d.path, "synchronous(full)", "fullfsync(on)", "schema_version")); err != nil {
		return err
	}
	d.checkpoint()
	return errors.Join(d.db.open(d.path), d.wal.open(d.path+"-wal"), d.shm.open(d.path+"-shm"))
}

// checkpoint moves the WAL's pages to the database and empties it, if it can.
func (d *disk) checkpoint() {
	d.anchorMu.Lock()
	defer d.anchorMu.Unlock()
	d.noteWritten()
	_ = d.anchor.BusyTimeout(readerWait)
	_, _, _ = d.anchor.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE) // Commits try again.
}

// KeepReserve makes or deletes the reserve. If the disk is full, it also empties the WAL, which frees space.
func (d *disk) KeepReserve() {
	if d.adjust() {
		d.checkpoint()
	}
}

// Check returns an error unless the files are in place, and as SQLite left them.
func (d *disk) Check() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.overwritten != nil {
		return d.overwritten
	}
	// The index is read before and after the files. If it has changed, they may
	// not match either reading, and the next check decides.
	index, indexed := readWALIndex(d.shm)
	now := dbState{index: index}
	var sizes [3]int64
	for i, f := range []*watchedFile{&d.db, &d.wal, &d.shm} {
		size, inPlace := f.sizeInPlace()
		if !inPlace {
			return d.takenAway(f)
		}
		sizes[i] = size
	}
	now.size = sizes[0]
	d.rescue = ""
	_, unreadable := d.db.ReadAt(now.header[:], 0)
	walWhole := index.describes(d.wal, sizes[1])
	if again, ok := readWALIndex(d.shm); unreadable == nil && (!indexed || !ok || again != index) {
		return nil
	}
	differs := now.header != d.last.header || now.size != d.last.size
	dbChanged := differs && d.last.size > 0 && index.noCheckpointSince(d.last.index)
	switch {
	case unreadable != nil || dbChanged:
		return d.noteOverwritten(d.db.Name())
	case !walWhole:
		return d.noteOverwritten(d.wal.Name())
	}
	d.last = now
	return nil
}

// noteOverwritten keeps the WAL from being applied to a file that it does not belong to.
func (d *disk) noteOverwritten(name string) error {
	d.anchorMu.Lock()
	defer d.anchorMu.Unlock()
	_, err := d.anchor.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true)
	err = errors.Join(err, os.Rename(d.wal.Name(), keptName(d.wal.Name(), "damaged")))
	d.overwritten = errors.Join(fmt.Errorf("%s was emptied or overwritten while in use, so nothing more is stored; "+
		"stop Postern, put a backup in the store's place, and start it again", name), err)
	return d.overwritten
}

// takenAway returns the error for a file that is gone. Its first call starts to save the data. It needs the lock.
func (d *disk) takenAway(f *watchedFile) error {
	if d.rescue == "" {
		d.rescue = "its events are being saved, so do not stop Postern yet"
		d.rescuing.Go(func() {
			result := d.save()
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.rescue != "" {
				d.rescue = result
			}
		})
	}
	return fmt.Errorf("%s was deleted, moved or replaced while in use, so nothing more is stored; %s", f.Name(), d.rescue)
}

// save saves the data in the open files, and returns what the operator should do next.
func (d *disk) save() string {
	// This also keeps the WAL from being applied to a file that has taken the database's place.
	d.checkpoint()
	index, _ := readWALIndex(d.shm)
	if _, inPlace := d.db.sizeInPlace(); inPlace && index.frames == 0 {
		return "its events are safe in the database file, so restart Postern"
	}
	target := keptName(d.path, "rescued")
	if sizeOf(filepath.Dir(d.path)) < 0 {
		target = filepath.Join(os.TempDir(), filepath.Base(target))
	}
	d.anchorMu.Lock()
	defer d.anchorMu.Unlock()
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		if err = errors.Join(file.Close(), d.copyTo(target)); err != nil {
			err = errors.Join(err, os.Remove(target))
		}
	}
	if err != nil {
		return fmt.Sprintf("its events could not be saved (%v), so put the file back or restore a backup", err)
	}
	return fmt.Sprintf("its events are saved in %s, so stop Postern, delete the store's -wal and -shm files, "+
		"move that file to %s, and start it again", target, d.path)
}

// copyTo makes a copy that lacks nothing, so it changes the schema version by which a backup is recognised.
func (d *disk) copyTo(target string) error {
	if err := d.anchor.Backup("main", uri(target, "synchronous(full)")); err != nil {
		return err
	}
	conn, err := sqlite3.Open(uri(target, "synchronous(full)"))
	if err != nil {
		return err
	}
	return errors.Join(conn.Exec(`CREATE VIEW postern_rescued AS SELECT 1; DROP VIEW postern_rescued`), conn.Close())
}

// Close must be called after every other connection to the database has been closed.
func (d *disk) Close() error {
	if d.db.opened != nil && d.wal.opened != nil && d.shm.opened != nil {
		_ = d.Check() // It saves the data of files that were taken away a moment ago.
	}
	d.rescuing.Wait()
	var errs []error
	if d.anchor != nil {
		errs = append(errs, d.anchor.Close())
	}
	for _, f := range []watchedFile{d.db, d.wal, d.shm} {
		if f.File != nil {
			errs = append(errs, f.Close())
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.anchor, d.db, d.wal, d.shm = nil, watchedFile{}, watchedFile{}, watchedFile{}
	d.overwritten = errors.New("the store is closed")
	return errors.Join(errs...)
}
