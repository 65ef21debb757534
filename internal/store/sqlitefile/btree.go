package sqlitefile

import "slices"

// The first byte of each kind of B-tree page.
const (
	indexInterior = 2
	tableInterior = 5
	indexLeaf     = 10
	tableLeaf     = 13
)

// A part is a range of bytes in a page.
type part struct{ from, to int }

// A chain is the overflow pages of one row: the first of them, and how many bytes they hold together.
type chain struct {
	page  uint32
	bytes int
}

// readTreePage returns the unused parts of a page whose header is at start, and the chains of its rows. It returns
// nothing unless the page belongs to a B-tree, and its header accounts for every byte.
func readTreePage(page []byte, start int) (gaps []part, chains []chain) {
	header := page[start:]
	kind, pointers := header[0], start+8
	switch kind {
	case indexInterior, tableInterior:
		pointers += 4
	case indexLeaf, tableLeaf:
	default:
		return nil, nil
	}
	pointersEnd, content := pointers+2*u16(header[3:]), u16(header[5:])
	if pointersEnd > content || content > len(page) {
		return nil, nil
	}
	used := make([]part, 0, u16(header[3:])+1)
	for pointer := range slices.Chunk(page[pointers:pointersEnd], 2) {
		size, overflow, ok := readCell(page, kind, u16(pointer))
		if !ok {
			return nil, nil
		}
		used = append(used, part{u16(pointer), u16(pointer) + size})
		if overflow.bytes > 0 {
			chains = append(chains, overflow)
		}
	}
	// Of a free block, only the first four bytes are in use. The header also counts the fragments, which are smaller.
	unused := int(header[7])
	for block := u16(header[1:]); block != 0; block = u16(page[block:]) {
		if block+4 > len(page) || u16(page[block:]) != 0 && u16(page[block:]) <= block {
			return nil, nil
		}
		used = append(used, part{block, block + 4})
		unused += u16(page[block+2:]) - 4
	}
	slices.SortFunc(used, func(a, b part) int { return a.from - b.from })
	gaps = []part{{pointersEnd, content}}
	at := content
	for _, p := range append(used, part{len(page), len(page)}) {
		if p.from < at {
			return nil, nil
		}
		if p.from > at {
			gaps, unused = append(gaps, part{at, p.from}), unused-(p.from-at)
		}
		at = p.to
	}
	if unused != 0 {
		return nil, nil
	}
	return gaps, chains
}

// readCell returns how many bytes of the page a cell takes.
func readCell(page []byte, kind byte, start int) (size int, overflow chain, ok bool) {
	const smallestCell, largestRow = 4, 1 << 31
	at := start
	if kind == indexInterior || kind == tableInterior {
		at += 4 // The number of its child.
	}
	var rowBytes uint64
	if kind != tableInterior {
		rowBytes, at = readVarint(page, at)
	}
	if kind == tableInterior || kind == tableLeaf {
		_, at = readVarint(page, at) // The row's id.
	}
	if rowBytes >= largestRow {
		return 0, overflow, false
	}
	local := localBytes(len(page), kind, int(rowBytes))
	at += local
	overflow.bytes = int(rowBytes) - local
	if overflow.bytes > 0 {
		at += 4
	}
	if at > len(page) {
		return 0, overflow, false
	}
	if overflow.bytes > 0 {
		overflow.page = u32(page[at-4:])
	}
	return max(at-start, smallestCell), overflow, true
}

// localBytes returns how much of a row is in its cell. The rest is in overflow pages.
func localBytes(pageSize int, kind byte, rowBytes int) int {
	most, least := (pageSize-12)*64/255-23, (pageSize-12)*32/255-23
	if kind == tableLeaf {
		most = pageSize - 35
	}
	if rowBytes <= most {
		return rowBytes
	}
	if fitting := least + (rowBytes-least)%(pageSize-4); fitting <= most {
		return fitting
	}
	return least
}

// readVarint returns a number and where it ends. That is beyond the page if the number is cut off.
func readVarint(page []byte, at int) (n uint64, end int) {
	for i := 0; at+i < len(page); i++ {
		b := page[at+i]
		if i == 8 {
			return n<<8 | uint64(b), at + 9
		}
		n = n<<7 | uint64(b&0x7f)
		if b < 0x80 {
			return n, at + i + 1
		}
	}
	return 0, len(page) + 1
}
