package db

import (
	"strconv"
	"strings"
	"time"
)

// A Where collects the conditions of a search, with their arguments. The zero value matches every row.
type Where struct {
	Args       []any
	conditions []string
}

// Arg adds an argument, and returns its parameter, such as "$3".
func (w *Where) Arg(value any) string {
	w.Args = append(w.Args, value)
	return "$" + strconv.Itoa(len(w.Args))
}

// Add adds a condition.
func (w *Where) Add(condition string) { w.conditions = append(w.conditions, condition) }

// Label adds the condition that an expression equals a label, unless the label is empty.
func (w *Where) Label(expression, label string) {
	if label != "" {
		w.Add(expression + ` = ` + w.Arg(Label(label)))
	}
}

// Period adds the conditions that a column is at or after since, and before until. A zero time sets no bound.
func (w *Where) Period(column string, since, until time.Time) {
	if !since.IsZero() {
		w.Add(column + ` >= ` + w.Arg(since.UnixMilli()))
	}
	if !until.IsZero() {
		w.Add(column + ` < ` + w.Arg(until.UnixMilli()))
	}
}

// String returns the whole WHERE clause.
func (w *Where) String() string {
	return ` WHERE ` + strings.Join(append(w.conditions, "true"), " AND ")
}
