package sqlite

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/sqlitefile"
)

// This file overwrites the unused bytes of the database file with zeros. SQLite's secure_delete misses the copies that a
// row has left when it was moved, and VACUUM would stop all commits until it has rewritten the whole file.
//
// A wipe reads the file while commits go on, to find the pages that may need it. It overwrites them in short steps. In a
// step, the WAL is empty and nothing can commit, so the file says exactly which bytes are unused. Only those bytes are
// written, so neither a reader nor a crash can see a difference in the data.

const (
	// stepTime is about how long a step overwrites, after its checkpoint.
	stepTime = 10 * time.Millisecond
	// A step follows once stepPages wait for it.
	stepPages = 2048
	// A step waits stepReaderWait for the readers of older commits. A wipe gives up after longestRead.
	stepReaderWait, longestRead = 50 * time.Millisecond, 2 * time.Second
)

// A wipe is one pass over the file.
type wipe struct {
	*engine
	pause db.Pause
	// file is as of the last step.
	file *sqlitefile.File
	// waiting holds the pages that the next steps must look at.
	waiting map[uint32]bool
	// isZero is set for the free pages that are known to hold nothing.
	isZero []bool
	uses   []sqlitefile.Use
	// isInspected is set once every page has been inspected.
	isInspected bool
}

func (e *engine) Wipe(ctx context.Context, pause db.Pause) (left string, err error) {
	e.files.written.follow(true)
	defer e.files.written.follow(false)
	err = (&wipe{engine: e, pause: pause, waiting: map[uint32]bool{}}).run(ctx)
	switch {
	case errors.Is(err, sqlitefile.ErrUnsupported):
		return fmt.Sprintf("The database file may still hold the bytes: %v. "+
			"To remove them, stop the gateway, and run: sqlite3 FILE VACUUM", err), nil
	case errors.Is(err, sqlite3.BUSY):
		return "", errors.New("a backup or another program is reading the database file")
	}
	return "", err
}

func (w *wipe) run(ctx context.Context) error {
	if err := w.step(ctx); err != nil {
		return err
	}
	// A page that is added later is written by a commit, and so is in the WAL.
	last := w.file.Pages
	for number := uint32(1); number <= last; number++ {
		if err := w.inspect(number); err != nil {
			return err
		}
		for len(w.waiting) >= stepPages {
			if err := w.step(ctx); err != nil {
				return err
			}
		}
		if number%stepPages == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		progress.Report(ctx, int64(number), int64(last))
	}
	w.isInspected = true
	for done := false; !done; done = len(w.waiting) == 0 {
		if err := w.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// inspect notes a page that seems to need a step.
func (w *wipe) inspect(number uint32) error {
	if int(number) >= len(w.uses) {
		return nil // Another program has made the file smaller.
	}
	spans, err := w.file.Leftovers(number, w.uses[number])
	if len(spans) > 0 {
		w.waiting[number] = true
	}
	w.isZero[number] = len(spans) == 0 && w.uses[number] == sqlitefile.Free
	return err
}

// addFreePages notes the pages that have become free since they were inspected, because SQLite frees a page without
// writing it.
func (w *wipe) addFreePages() {
	for number, use := range w.uses {
		if use == sqlitefile.Free && !w.isZero[number] {
			w.waiting[uint32(number)] = true
		}
	}
}

func (w *wipe) step(ctx context.Context) error {
	for start := time.Now(); ; {
		err := w.tryStep(ctx)
		if err == nil {
			// Otherwise the next checkpoint would sync these writes, while commits wait for it.
			return w.files.db.Sync()
		}
		if !errors.Is(err, sqlite3.BUSY) || time.Since(start) > longestRead {
			return err
		}
		job.Sleep(ctx, 4*stepReaderWait)
	}
}

func (w *wipe) tryStep(ctx context.Context) error {
	resume, err := w.pause(ctx)
	if err != nil {
		return err
	}
	defer resume()
	if err := errors.Join(w.files.Check(), w.connect(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	return w.withDriver(func(conn *sqlite3.Conn) error { return w.whileStill(conn, w.overwrite) })
}

// whileStill calls work while the database file has every commit, and no program can make another.
func (w *wipe) whileStill(conn *sqlite3.Conn, work func() error) (err error) {
	_ = conn.BusyTimeout(stepReaderWait)
	defer func() { _ = conn.BusyTimeout(busyTimeout) }()
	w.files.noteWritten()
	if _, _, err := conn.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE); err != nil {
		return err
	}
	if err := conn.Exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	// The next commit must not write back a cached page with its old bytes.
	defer func() { err = errors.Join(err, conn.Exec(`ROLLBACK`), conn.ReleaseMemory()) }()
	if index, ok := readWALIndex(w.files.shm); !ok || index.frames > 0 {
		return sqlite3.BUSY
	}
	return work()
}

// overwrite does the pages that commits have written since the last step, and then as many others as time allows.
// SQLite may have moved old bytes into any page that it wrote.
func (w *wipe) overwrite() (err error) {
	isFirst := w.file == nil
	if w.file, err = sqlitefile.Open(w.files.db); err != nil {
		return err
	}
	if w.uses, err = w.file.Uses(); err != nil {
		return err
	}
	w.isZero = append(w.isZero, make([]bool, max(len(w.uses)-len(w.isZero), 0))...)
	written := w.files.written.take()
	if isFirst {
		return nil // All pages are still to be inspected.
	}
	for number := range written {
		if err := w.overwritePage(number); err != nil {
			return err
		}
	}
	if w.isInspected {
		w.addFreePages()
	}
	start := time.Now()
	for number := range w.waiting {
		if err := w.overwritePage(number); err != nil || time.Since(start) > stepTime {
			return err
		}
	}
	return nil
}

// zeros is as long as the largest page.
var zeros [1 << 16]byte

func (w *wipe) overwritePage(number uint32) error {
	delete(w.waiting, number)
	if int(number) >= len(w.uses) {
		return nil
	}
	spans, err := w.file.Leftovers(number, w.uses[number])
	for _, span := range spans {
		if _, err := w.files.db.WriteAt(zeros[:span.Length], span.Offset); err != nil {
			return err
		}
	}
	w.isZero[number] = err == nil && w.uses[number] == sqlitefile.Free
	return err
}

// writtenPages collects the numbers of the pages that commits write during a wipe.
type writtenPages struct {
	mu sync.Mutex
	// numbers is nil while no wipe runs.
	numbers map[uint32]bool
}

func (p *writtenPages) follow(on bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.numbers = nil
	if on {
		p.numbers = map[uint32]bool{}
	}
}

func (p *writtenPages) take() map[uint32]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := p.numbers
	p.numbers = map[uint32]bool{}
	return taken
}

// noteWritten must be called before each checkpoint, after which the WAL forgets its pages.
func (d *disk) noteWritten() {
	d.written.mu.Lock()
	defer d.written.mu.Unlock()
	if d.written.numbers == nil {
		return
	}
	index, _ := readWALIndex(d.shm)
	var number [4]byte
	for frame := range int64(index.frames) {
		if _, err := d.wal.ReadAt(number[:], walHeaderBytes+frame*(frameHeaderBytes+index.pageSize)); err == nil {
			d.written.numbers[binary.BigEndian.Uint32(number[:])] = true
		}
	}
}
