package sqlite

import (
	"bytes"
	"encoding/binary"
	"io"
)

// A walIndex is what the -shm file says of the WAL. SQLite changes it only after
// the WAL is synced, so it never claims a commit that did not reach the disk.
// Its layout is given at https://sqlite.org/walformat.html.
type walIndex struct {
	// salt changes each time that the WAL starts again from its beginning.
	salt [8]byte
	// Of the WAL's committed frames, copied are in the database too. A checkpoint
	// sets copying before it writes to the database, and copied when it has finished.
	frames, copied, copying uint32
	pageSize                int64
}

const (
	walHeaderBytes   = 32
	frameHeaderBytes = 24
)

// readWALIndex returns false if the file is empty or is being changed.
func readWALIndex(shm io.ReaderAt) (index walIndex, ok bool) {
	var raw [136]byte
	const isInit, headerBytes = 12, 48
	// SQLite writes its header twice, so that a reader can tell a torn one.
	_, err := shm.ReadAt(raw[:], 0)
	if err != nil || raw[isInit] != 1 || !bytes.Equal(raw[:headerBytes], raw[headerBytes:2*headerBytes]) {
		return index, false
	}
	order := binary.NativeEndian
	return walIndex{
		salt: [8]byte(raw[32:]), frames: order.Uint32(raw[16:]), copied: order.Uint32(raw[96:]),
		copying: order.Uint32(raw[128:]), pageSize: int64(order.Uint16(raw[14:])),
	}, true
}

// describes reports whether a WAL of that size can hold the index's commits.
func (index walIndex) describes(wal io.ReaderAt, size int64) bool {
	if index.frames == 0 {
		return true
	}
	var header [walHeaderBytes]byte
	_, err := wal.ReadAt(header[:], 0)
	needed := walHeaderBytes + int64(index.frames)*(frameHeaderBytes+index.pageSize)
	return err == nil && [8]byte(header[16:]) == index.salt && size >= needed
}

// noCheckpointSince reports whether SQLite has surely not written to the database
// file since an earlier reading of the index.
func (index walIndex) noCheckpointSince(earlier walIndex) bool {
	unchanged := index.salt == earlier.salt && index.copied == earlier.copied && index.copying == earlier.copying
	return unchanged && index.copying == index.copied
}
