package query

import (
	"slices"
	"testing"
)

// A row is found twice if it is indexed between two queries.
func TestSpanOfRepeatedRows(t *testing.T) {
	if s := spanOfRows([]int64{9, 4, 9}); s.low != 4 || s.high != 9 || !slices.Equal(s.only, []int64{4, 9}) {
		t.Errorf("got %+v", s)
	}
}
