package encryption

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
)

// A table has encrypted columns. Its keys are the integers of its primary key.
type table struct {
	keys    []string
	columns []*codec.Column
	// only, unless it is empty, is the condition on the rows that are encrypted.
	only string
}

var tables = []table{
	{keys: []string{"event"}, columns: []*codec.Column{codec.PayloadBody, codec.PayloadHeader}},
	{keys: []string{"event", "number"}, columns: []*codec.Column{codec.VariantBody, codec.VariantFacts, codec.VariantDiffers}},
	{keys: []string{"id"}, columns: []*codec.Column{codec.RejectionBody, codec.RejectionHeader, codec.RejectionURL, codec.RejectionDetail}},
	{keys: []string{"event", "destination", "number"}, columns: []*codec.Column{codec.AttemptError, codec.AttemptResponse}},
	{keys: []string{"event", "destination"}, columns: []*codec.Column{codec.FilterFound}},
	{keys: []string{"object", "number"}, columns: []*codec.Column{codec.FindingError}},
	{keys: []string{"payment", "number"}, columns: []*codec.Column{codec.LookupNote}, only: `kind = 'lookup'`},
	{keys: []string{"source"}, columns: []*codec.Column{codec.APIError}},
	{keys: []string{"id"}, columns: []*codec.Column{codec.AlertSummary}},
}

func (b table) name() string { return b.columns[0].Table }

// A row has the values of a table's keys, of what its columns are bound to, and of those columns.
type row struct {
	keys, boundInts []int64
	boundText       string
	isChosen        bool
	values          [][]byte
}

// One step reads at most stepRows, and no more once they reach stepBytes. It always ends with a whole first key.
const (
	stepRows  = db.ChunkRows / 2
	stepBytes = 1 << 20
)

// convert encrypts some of the rows whose first key is above after, and at most until. It returns how far it has come.
func (b table) convert(t *db.Tx, after, until int64) (reached int64) {
	rows, reached := b.read(t.Conn, after, until)
	for _, r := range rows {
		w := new(db.Where)
		var changes []string
		for i, column := range b.columns {
			if len(r.values[i]) == 0 || codec.IsEncrypted(r.values[i]) || !r.isChosen {
				continue
			}
			cell := column.At(r.boundInts...).With(r.boundText)
			value, _ := t.Decode(cell, r.values[i])
			if column.IsText {
				changes = append(changes, column.Name+` = `+w.Arg(string(t.Encode(cell, value))))
			} else {
				changes = append(changes, column.Name+` = `+w.Arg(t.Encode(cell, value)))
			}
		}
		if changes == nil {
			continue
		}
		for i, key := range b.keys {
			w.Add(key + ` = ` + w.Arg(r.keys[i]))
		}
		t.TakeSpace(0)
		t.Exec(`UPDATE {`+b.name()+`} SET `+strings.Join(changes, ", ")+w.String(), w.Args...)
	}
	return reached
}

func (b table) read(q *db.Conn, after, until int64) (rows []row, reached int64) {
	key, from, bound := b.keys[0], ` FROM {`+b.name()+`}`, b.columns[0]
	// The database must not prepare more rows than a step needs.
	q.Query(`SELECT `+key+from+` WHERE `+key+` > $1 AND `+key+` <= $2 ORDER BY `+key+` LIMIT 1 OFFSET $3`,
		after, until, stepRows-1).One(&until)

	r := row{keys: make([]int64, len(b.keys)), boundInts: make([]int64, len(bound.BoundInts)), values: make([][]byte, len(b.columns))}
	names := slices.Concat([]string{cmp.Or(bound.BoundText, `''`), cmp.Or(b.only, `true`)}, b.keys, bound.BoundInts)
	fields := slices.Concat([]any{&r.boundText, &r.isChosen}, pointers(r.keys), pointers(r.boundInts), pointers(r.values))
	for _, column := range b.columns {
		names = append(names, column.Name)
	}
	size := 0
	for range q.Query(`SELECT `+strings.Join(names, ", ")+from+` WHERE `+key+` > $1 AND `+key+` <= $2 ORDER BY `+key,
		after, until).Each(fields...) {
		if size >= stepBytes && r.keys[0] != reached {
			return rows, reached
		}
		rows = append(rows, row{slices.Clone(r.keys), slices.Clone(r.boundInts), r.boundText, r.isChosen, slices.Clone(r.values)})
		reached, size = r.keys[0], size+len(r.values[0])
	}
	return rows, until
}

// pointers returns the variables into which some columns are scanned.
func pointers[T int64 | []byte](values []T) (fields []any) {
	for i := range values {
		fields = append(fields, &values[i])
	}
	return fields
}
