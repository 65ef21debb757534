package sqlstore

import (
	"fmt"
	"slices"
	"strings"
)

// An inserter adds rows to one table several at a time. That halves SQLite's
// work, and spares PostgreSQL a round trip for each.
type inserter struct {
	kinds []columnKind
	// byValues[i] inserts rowsAtOnce[i] rows. byArrays inserts any number, and
	// takes an array for each column.
	byValues [len(rowsAtOnce)]string
	byArrays string
}

// rowsAtOnce are the sizes in which SQLite is given rows, so that few statements are prepared.
var rowsAtOnce = [...]int{16, 4, 1}

// A columnKind is a type, as PostgreSQL names it. Only integers may be NULL.
type columnKind string

const (
	integerColumn columnKind = "bigint"
	textColumn    columnKind = "text"
	bytesColumn   columnKind = "bytea"
)

// newInserter takes a statement up to its columns; the columns, each followed
// by its kind unless it is an integer; and any ON CONFLICT clause.
//
// OR FAIL spares SQLite a journal for each statement; after any failure the
// whole transaction is undone anyway.
func newInserter(head, columns, tail string) *inserter {
	in := new(inserter)
	var names, arrays []string
	for column := range strings.SplitSeq(columns, ",") {
		words := append(strings.Fields(column), string(integerColumn))
		names, arrays = append(names, words[0]), append(arrays, "?::"+words[1]+"[]")
		in.kinds = append(in.kinds, columnKind(words[1]))
	}
	head += " (" + strings.Join(names, ", ") + ")"
	row := "(?" + strings.Repeat(", ?", len(names)-1) + ")"
	for i, size := range rowsAtOnce {
		in.byValues[i] = head + ` VALUES ` + row + strings.Repeat(`, `+row, size-1) + " " + tail
	}
	in.byArrays = head + ` SELECT * FROM unnest(` + strings.Join(arrays, ", ") + `) ` + tail
	return in
}

// arrays turns rows, laid end to end, into the arguments of byArrays.
func (in *inserter) arrays(values []any) []any {
	columns := make([]any, len(in.kinds))
	for i, kind := range in.kinds {
		switch cells := values[i:]; kind {
		case integerColumn:
			columns[i] = integers(cells, len(in.kinds))
		case textColumn:
			columns[i] = everyNth[string](cells, len(in.kinds))
		case bytesColumn:
			blobs := everyNth[[]byte](cells, len(in.kinds))
			for j, blob := range blobs {
				if blob == nil {
					blobs[j] = []byte{} // Not NULL.
				}
			}
			columns[i] = blobs
		}
	}
	return columns
}

func everyNth[T any](cells []any, n int) []T {
	column := make([]T, (len(cells)+n-1)/n)
	for i := range column {
		if cell := cells[i*n]; cell != nil {
			column[i] = cell.(T)
		}
	}
	return column
}

// integers returns a slice of pointers only if it has to, as those encode slowly.
func integers(cells []any, n int) any {
	column := everyNth[int64](cells, n)
	if !slices.Contains(column, 0) {
		return column
	}
	nullable := make([]*int64, len(column))
	for i := range column {
		if cells[i*n] != nil {
			nullable[i] = &column[i]
		}
	}
	return nullable
}

// pendingRows are values that wait for their inserter.
type pendingRows struct {
	inserter *inserter
	values   []any
}

// insert adds a row before the session's next statement runs. Its integers must
// be int64.
func (s *session) insert(in *inserter, values ...any) {
	for i := range s.pending {
		if s.pending[i].inserter == in {
			s.pending[i].values = append(s.pending[i].values, values...)
			return
		}
	}
	s.pending = append(s.pending, pendingRows{in, append(make([]any, 0, rowsAtOnce[0]*len(values)), values...)})
}

func (s *session) flush() error {
	if s.shared && len(s.pending) > 0 {
		_, err := s.sendWithPending(`SELECT`, nil)
		return err
	}
	pending := s.pending
	s.pending = nil
	for _, p := range pending {
		for i, size := range rowsAtOnce {
			for n := size * len(p.inserter.kinds); len(p.values) >= n; p.values = p.values[n:] {
				if _, err := s.send(p.inserter.byValues[i], p.values[:n]...); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// sendWithPending is send for PostgreSQL, where the rows that wait can go into
// all their tables as part of the statement.
func (s *session) sendWithPending(query string, args []any) (int64, error) {
	var text strings.Builder
	var all []any
	before := "WITH"
	for i, p := range s.pending {
		fmt.Fprintf(&text, "%s part%d AS (%s) ", before, i, p.inserter.byArrays)
		all, before = append(all, p.inserter.arrays(p.values)...), ","
	}
	s.pending = nil
	return s.send(text.String()+query, append(all, args...)...)
}
