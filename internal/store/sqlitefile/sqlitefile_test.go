package sqlitefile

import "testing"

// A page that is damaged, or that changes while it is read, must give no range outside itself.
func FuzzTreePage(f *testing.F) {
	page := make([]byte, 512)
	copy(page, []byte{tableLeaf, 0, 0, 0, 1, 0x01, 0xf0, 0, 0x01, 0xf0})
	copy(page[0x1f0:], []byte{14, 1})
	if gaps, _ := readTreePage(page, 0); len(gaps) != 1 || gaps[0] != (part{10, 0x1f0}) {
		f.Fatalf("a page with one row has the gaps %v", gaps)
	}
	f.Add(page)
	f.Fuzz(func(t *testing.T, content []byte) {
		page := make([]byte, 512)
		copy(page, content)
		gaps, _ := readTreePage(page, 0)
		for _, gap := range gaps {
			if gap.from < 8 || gap.to < gap.from || gap.to > len(page) {
				t.Errorf("the gap %v is outside the page", gap)
			}
		}
	})
}

func TestPageThatDoesNotAddUpIsLeftAlone(t *testing.T) {
	page := make([]byte, 512)
	// The content starts 16 bytes before the only row, and no free block says so. A row may have lost its pointer.
	copy(page, []byte{tableLeaf, 0, 0, 0, 1, 0x01, 0xe0, 0, 0x01, 0xf0})
	copy(page[0x1f0:], []byte{14, 1})
	if gaps, _ := readTreePage(page, 0); gaps != nil {
		t.Errorf("the gaps are %v, want none", gaps)
	}
}
