package sqlite

import (
	"bytes"
	"encoding/json"
	"os"
)

// The lock file also shows that there has been a database, if that is gone.
// It holds the sources' salts, from which events' ids are made. So a resent event
// keeps its id after the database or its WAL is lost.
type lockFile struct {
	Salts map[string][]byte `json:"salts"`
}

// readSalts returns none if the file has none that can be read.
func readSalts(path string) map[string][]byte {
	var file lockFile
	text, err := os.ReadFile(path + ".lock")
	if err != nil || json.Unmarshal(text, &file) != nil {
		return nil
	}
	return file.Salts
}

// keepSalts writes in place, since the lock is on this very file. On a full disk
// it leaves the file as it is, and the next start or reload tries again.
func keepSalts(path string, salts map[string][]byte) {
	text, _ := json.Marshal(lockFile{salts}) //nolint:errchkjson // A map of bytes always encodes.
	if old, _ := os.ReadFile(path + ".lock"); bytes.Equal(old, text) {
		return
	}
	file, err := os.OpenFile(path+".lock", os.O_WRONLY|os.O_SYNC, 0)
	if err != nil {
		return
	}
	if _, err := file.Write(text); err == nil {
		_ = file.Truncate(int64(len(text)))
	}
	_ = file.Close()
}
