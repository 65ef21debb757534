package sqlite

import (
	"bytes"
	"encoding/json"
	"os"
	"sync"

	"github.com/postern/postern/internal/store/restores"
)

// The lock file also shows that there has been a database, if that is gone.
// It holds the sources' salts, from which events' ids are made. So a resent event
// keeps its id after the database or its WAL is lost. Its progress shows when an
// older database has been put in place.
type lockFile struct {
	Salts map[string][]byte `json:"salts"`
	restores.Progress

	path string
	mu   sync.Mutex
}

// readLockFile returns an empty one if the file cannot be read.
func readLockFile(path string) *lockFile {
	file := &lockFile{path: path + ".lock"}
	text, err := os.ReadFile(file.path)
	// A crash may have left the end of a longer text behind it.
	if err != nil || json.NewDecoder(bytes.NewReader(text)).Decode(file) != nil {
		return &lockFile{path: file.path}
	}
	return file
}

func (f *lockFile) keepSalts(salts map[string][]byte) { f.change(func() { f.Salts = salts }) }
func (f *lockFile) keepProgress(p restores.Progress)  { f.change(func() { f.Progress = p }) }

// change writes in place, since the lock is on this very file. On a full disk
// it leaves the file as it is, and the next change tries again.
func (f *lockFile) change(set func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	set()
	text, _ := json.Marshal(f) //nolint:errchkjson // Bytes and integers always encode.
	if old, _ := os.ReadFile(f.path); bytes.Equal(old, text) {
		return
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_SYNC, 0)
	if err != nil {
		return
	}
	if _, err := file.Write(text); err == nil {
		_ = file.Truncate(int64(len(text)))
	}
	_ = file.Close()
}
