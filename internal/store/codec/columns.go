package codec

import "encoding/binary"

// A Column holds text that senders, providers' APIs or apps have chosen. Its Table and Name, and what it is bound to,
// are part of the stored format.
type Column struct {
	Table, Name string
	// IsText is set for a column of text. The others hold bytes.
	IsText bool
	// BoundInts names the columns of integers that a value is bound to. BoundText is an expression of text, or empty.
	BoundInts []string
	BoundText string
}

// These are all the columns that are encrypted.
var (
	PayloadBody   = &Column{Table: "payloads", Name: "body", BoundInts: []string{"event"}}
	PayloadHeader = PayloadBody.text("header")

	VariantBody    = &Column{Table: "variants", Name: "body", BoundInts: []string{"event", "number"}}
	VariantFacts   = VariantBody.text("facts")
	VariantDiffers = VariantBody.text("differs")

	// A rejection gets its id only after it has been encrypted.
	RejectionBody = &Column{
		Table: "rejections", Name: "body", BoundInts: []string{"received_at"}, BoundText: "trace_id || ' ' || sender",
	}
	RejectionHeader = RejectionBody.bytes("header")
	RejectionURL    = RejectionBody.text("url")
	RejectionDetail = RejectionBody.text("detail")

	AttemptError    = &Column{Table: "attempts", Name: "error", IsText: true, BoundInts: []string{"event", "destination", "number"}}
	AttemptResponse = AttemptError.text("response")

	FilterFound  = &Column{Table: "filtered", Name: "found", IsText: true, BoundInts: []string{"event", "destination"}}
	FindingError = &Column{Table: "findings", Name: "error", IsText: true, BoundInts: []string{"object", "number"}}
	// LookupNote is the data of the entries about lookups. Other entries are not encrypted.
	LookupNote = &Column{Table: "entries", Name: "data", IsText: true, BoundInts: []string{"payment", "number"}}
	APIError   = &Column{Table: "provider_apis", Name: "error", IsText: true, BoundInts: []string{"source"}}
	// An alert quotes the last error of an app or an API.
	AlertSummary = &Column{Table: "alerts", Name: "summary", IsText: true, BoundText: "name || ' ' || subject"}
	// So does the result of a form. Old ones are cleared, and not converted.
	SubmissionResult = &Column{Table: "submissions", Name: "result", IsText: true, BoundText: "digest"}
)

// text and bytes return another column of the same row.
func (c Column) text(name string) *Column {
	c.Name, c.IsText = name, true
	return &c
}

func (c Column) bytes(name string) *Column {
	c.Name, c.IsText = name, false
	return &c
}

// A Cell is one column of one row. A value that is moved to another cell cannot be decrypted.
type Cell struct {
	column *Column
	ints   [3]int64
	text   string
}

// At returns the column's cell in the row with those values of BoundInts.
func (c *Column) At(ints ...int64) Cell {
	cell := Cell{column: c}
	copy(cell.ints[:], ints)
	return cell
}

// With adds the value of BoundText.
func (c Cell) With(text string) Cell {
	c.text = text
	return c
}

// appendBinding appends the associated data of the cell's value.
func (c Cell) appendBinding(to []byte) []byte {
	to = append(append(append(append(to, c.column.Table...), '.'), c.column.Name...), 0)
	for _, n := range c.ints[:len(c.column.BoundInts)] {
		to = binary.BigEndian.AppendUint64(to, uint64(n))
	}
	return append(to, c.text...)
}
