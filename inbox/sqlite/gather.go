package sqlite

import (
	"sync"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	"github.com/ncruces/go-sqlite3/vfs"
)

// gatherVFS returns the name of a file system that gathers a commit's writes to
// the WAL into few system calls; SQLite makes two for each page.
//
// It is safe only with synchronous=FULL: there, a commit is synced, and so
// written out, before any other connection is told of it.
var gatherVFS = sync.OnceValue(func() string {
	const name = "postern-gather"
	vfs.Register(name, gathering{vfs.Find("")})
	return name
})

type gathering struct{ vfs.VFS }

func (g gathering) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	file, opened, err := vfsutil.WrapOpenFilename(g.VFS, name, flags)
	if err == nil && flags&vfs.OPEN_WAL != 0 {
		file = &gatheredFile{File: file}
	}
	return file, opened, err
}

const maxGathered = 1 << 20

// A gatheredFile holds back consecutive writes until anything could observe them.
type gatheredFile struct {
	vfs.File
	pending []byte
	offset  int64
}

func (f *gatheredFile) WriteAt(p []byte, offset int64) (int, error) {
	if offset != f.offset+int64(len(f.pending)) || len(f.pending) >= maxGathered {
		if err := f.flush(); err != nil {
			return 0, err
		}
		f.offset = offset
	}
	f.pending = append(f.pending, p...)
	return len(p), nil
}

// flush forgets what it could not write: the error fails that transaction.
func (f *gatheredFile) flush() (err error) {
	if len(f.pending) > 0 {
		_, err = f.File.WriteAt(f.pending, f.offset)
		f.offset, f.pending = f.offset+int64(len(f.pending)), f.pending[:0]
	}
	return err
}

func (f *gatheredFile) Sync(flags vfs.SyncFlag) error {
	if err := f.flush(); err != nil {
		return err
	}
	return f.File.Sync(flags)
}

func (f *gatheredFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.flush(); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f *gatheredFile) Size() (int64, error) {
	if err := f.flush(); err != nil {
		return 0, err
	}
	return f.File.Size()
}

func (f *gatheredFile) Truncate(size int64) error {
	if err := f.flush(); err != nil {
		return err
	}
	return f.File.Truncate(size)
}

// dropOnRollback forgets the writes held back for a transaction that was undone.
// Written later, they would land on what another connection has committed since.
// For the same reason, closing the file writes nothing.
func dropOnRollback(conn *sqlite3.Conn) {
	conn.RollbackHook(func() {
		wal, _ := conn.FileControl("main", sqlite3.FCNTL_JOURNAL_POINTER) // It fails only for another name.
		if f, ok := wal.(*gatheredFile); ok {
			f.pending = f.pending[:0]
		}
	})
}
