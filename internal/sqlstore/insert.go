package sqlstore

import "strings"

// An inserter adds rows to one table several at a time, which costs about half
// as much as a statement for each.
type inserter struct {
	columns int
	// statements[i] inserts insertSizes[i] rows.
	statements [len(insertSizes)]string
}

var insertSizes = [...]int{16, 4, 1}

// newInserter takes the start of a statement and the placeholders of one row.
// OR FAIL spares SQLite a journal for each statement; after any failure the
// whole transaction is undone anyway.
func newInserter(head, row string) *inserter {
	in := &inserter{columns: strings.Count(row, "?")}
	for i, size := range insertSizes {
		in.statements[i] = head + ` VALUES ` + row + strings.Repeat(`, `+row, size-1)
	}
	return in
}

// pendingRows are values that wait for their inserter.
type pendingRows struct {
	inserter *inserter
	values   []any
}

// insert adds a row before the session's next statement runs.
func (s *session) insert(in *inserter, values ...any) {
	for i := range s.pending {
		if s.pending[i].inserter == in {
			s.pending[i].values = append(s.pending[i].values, values...)
			return
		}
	}
	s.pending = append(s.pending, pendingRows{in, append(make([]any, 0, insertSizes[0]*len(values)), values...)})
}

func (s *session) flush() error {
	pending := s.pending
	s.pending = nil
	for _, p := range pending {
		for i, size := range insertSizes {
			for n := size * p.inserter.columns; len(p.values) >= n; p.values = p.values[n:] {
				if _, err := s.run(p.inserter.statements[i], p.values[:n]...); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
