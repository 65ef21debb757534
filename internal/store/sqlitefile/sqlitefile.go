// Package sqlitefile finds the bytes of a SQLite database file that hold no data. SQLite leaves old rows there when it
// deletes or moves them, and never reads them again. The layout is given at https://sqlite.org/fileformat.html.
//
// Nothing is reported unless its page or list adds up exactly, so a damaged file is not damaged further.
package sqlitefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// ErrUnsupported is returned for a file whose pages cannot be told apart, or whose list of free pages is damaged.
var ErrUnsupported = errors.New("its free space cannot be found")

const (
	headerBytes = 100
	// A page of a B-tree starts with 2 or more, and all other pages in use start with a page number. Below maxPages, the
	// first byte of a page number is 0 or 1.
	maxPages = 1 << 25
	// SQLite never uses the page at this offset.
	lockOffset = 1 << 30
)

// A File is a database file as its header has described it. Pages are numbered from 1.
type File struct {
	Pages uint32

	content               io.ReaderAt
	pageSize              int
	firstTrunk, freePages uint32
	page, overflow        []byte
}

// A Span is a range of bytes in the file.
type Span struct {
	Offset int64
	Length int
}

// Open reads the header. The file must have all commits: its WAL must be empty.
func Open(content io.ReaderAt) (*File, error) {
	var header [headerBytes]byte
	if _, err := content.ReadAt(header[:], 0); err != nil {
		return nil, err
	}
	f := &File{
		Pages: u32(header[28:]), content: content, pageSize: u16(header[16:]),
		firstTrunk: u32(header[32:]), freePages: u32(header[36:]),
	}
	switch reservedBytes, autoVacuum := header[20], u32(header[52:]); {
	case f.pageSize < 512 || reservedBytes != 0 || autoVacuum != 0:
		return nil, fmt.Errorf("%w, because it has auto_vacuum, reserved bytes or pages of 64 KiB", ErrUnsupported)
	case f.Pages >= maxPages:
		return nil, fmt.Errorf("%w, because it has more than %d pages", ErrUnsupported, maxPages)
	}
	f.page, f.overflow = make([]byte, f.pageSize), make([]byte, f.pageSize)
	return f, nil
}

func u16(b []byte) int    { return int(binary.BigEndian.Uint16(b)) }
func u32(b []byte) uint32 { return binary.BigEndian.Uint32(b) }

func (f *File) offset(number uint32) int64 { return int64(number-1) * int64(f.pageSize) }

func (f *File) has(number uint32) bool {
	return number >= 1 && number <= f.Pages && f.offset(number) != lockOffset
}

func (f *File) read(number uint32, into []byte) error {
	_, err := f.content.ReadAt(into, f.offset(number))
	if errors.Is(err, io.EOF) {
		// SQLite need not write a page that it has added and freed in one transaction.
		clear(into)
		return nil
	}
	return err
}

func isZero(b []byte) bool { return bytes.Count(b, []byte{0}) == len(b) }

// addIfDirty adds a part of a page, unless that part has only zeros.
func (f *File) addIfDirty(spans []Span, number uint32, page []byte, from, to int) []Span {
	if isZero(page[from:to]) {
		return spans
	}
	return append(spans, Span{f.offset(number) + int64(from), to - from})
}

// A Use says whether a page is on the list of free pages.
type Use byte

// The uses of a page. A Trunk lists Free pages.
const (
	InUse Use = iota
	Trunk
	Free
)

// Uses returns the use of each page, by its number.
func (f *File) Uses() ([]Use, error) {
	damaged := fmt.Errorf("%w, because its list of free pages is damaged", ErrUnsupported)
	uses, count := make([]Use, f.Pages+1), uint32(0)
	add := func(number uint32, use Use) bool {
		if number == 1 || !f.has(number) || uses[number] != InUse {
			return false
		}
		uses[number] = use
		count++
		return true
	}
	for trunk := f.firstTrunk; trunk != 0; trunk = u32(f.page) {
		if !add(trunk, Trunk) {
			return nil, damaged
		}
		if err := f.read(trunk, f.page); err != nil {
			return nil, err
		}
		leaves := int64(u32(f.page[4:]))
		if 8+4*leaves > int64(f.pageSize) {
			return nil, damaged
		}
		for leaf := range slices.Chunk(f.page[8:8+4*leaves], 4) {
			if !add(u32(leaf), Free) {
				return nil, damaged
			}
		}
	}
	if count != f.freePages {
		return nil, damaged
	}
	return uses, nil
}

// Leftovers returns the unused parts of a page that are not zero. For a page of a B-tree, it adds those of the overflow
// pages of its rows. The result is only a hint unless nothing has changed the file since Open.
func (f *File) Leftovers(number uint32, use Use) (spans []Span, err error) {
	if !f.has(number) {
		return nil, nil
	}
	if err := f.read(number, f.page); err != nil {
		return nil, err
	}
	switch use {
	case Free:
		return f.addIfDirty(nil, number, f.page, 0, f.pageSize), nil
	case Trunk:
		listEnd := min(8+4*int64(u32(f.page[4:])), int64(f.pageSize))
		return f.addIfDirty(nil, number, f.page, int(listEnd), f.pageSize), nil
	case InUse:
	}
	start := 0
	if number == 1 {
		start = headerBytes
	}
	gaps, chains := readTreePage(f.page, start)
	for _, gap := range gaps {
		spans = f.addIfDirty(spans, number, f.page, gap.from, gap.to)
	}
	for _, c := range chains {
		if spans, err = f.addChainEnd(spans, c); err != nil {
			return nil, err
		}
	}
	return spans, nil
}

// addChainEnd adds what follows a row in its last overflow page.
func (f *File) addChainEnd(spans []Span, c chain) ([]Span, error) {
	const pointerBytes = 4
	perPage := f.pageSize - pointerBytes
	for ; c.bytes > perPage && f.has(c.page); c.bytes -= perPage {
		if err := f.read(c.page, f.overflow[:pointerBytes]); err != nil {
			return nil, err
		}
		c.page = u32(f.overflow)
	}
	if !f.has(c.page) {
		return spans, nil
	}
	if err := f.read(c.page, f.overflow); err != nil || u32(f.overflow) != 0 {
		return spans, err
	}
	return f.addIfDirty(spans, c.page, f.overflow, pointerBytes+c.bytes, f.pageSize), nil
}
