package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/ncruces/go-sqlite3"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/progress"
)

// A copier copies a live database to a file beside it, one copy at a time.
type copier struct {
	path string
	busy sync.Mutex
}

// temporary is deleted at each start, so it must not be a name that a person would give a backup.
func (c *copier) temporary() string { return c.path + ".copy-in-progress" }

// newCopier removes what a crash in the middle of a copy has left.
func newCopier(path string) *copier {
	c := &copier{path: path}
	_ = c.remove() // A copy would fail for the same cause.
	return c
}

func (c *copier) remove() error { return removeIfPresent(c.temporary()) }

const (
	pagesAtOnce = 1024
	// headroom is what a copy leaves free on the disk, for the events that come meanwhile.
	headroom = 256 << 20
)

// Copy returns the copy as an open file that has no name.
func (c *copier) Copy(ctx context.Context) (_ *os.File, err error) {
	if !c.busy.TryLock() {
		return nil, model.Refusal("another backup is being made")
	}
	defer c.busy.Unlock()
	info, err := os.Stat(c.path)
	if err != nil {
		return nil, err
	}
	free, _ := diskSpace(c.path)
	if needed := info.Size() + headroom; free < needed {
		return nil, model.Refusal(fmt.Sprintf("the copy is made beside the store, where it needs %s and %s is free",
			humanize.IBytes(uint64(needed)), humanize.IBytes(uint64(free))))
	}
	if err := c.remove(); err != nil {
		return nil, err
	}
	// The file lives on while it is open.
	defer func() { err = errors.Join(err, c.remove()) }()
	if _, err = create(c.temporary()); err == nil {
		err = c.fill(ctx)
	}
	if err != nil {
		return nil, err
	}
	return os.Open(c.temporary())
}

func (c *copier) fill(ctx context.Context) (err error) {
	source, err := sqlite3.Open(uri(c.path, "query_only(on)"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	// Without a snapshot of its own, the copy would start again at each commit.
	if err := source.Exec(`BEGIN; SELECT count(*) FROM postern_sources`); err != nil {
		return err
	}
	backup, err := source.BackupInit("main", uri(c.temporary(), "journal_mode(off)", "synchronous(off)"))
	if err != nil {
		return err
	}
	for done := false; !done && err == nil; {
		if done, err = backup.Step(pagesAtOnce); err == nil {
			err = ctx.Err()
		}
		progress.Report(ctx, int64(backup.PageCount()-backup.Remaining()), int64(backup.PageCount()))
	}
	return errors.Join(err, backup.Close())
}
