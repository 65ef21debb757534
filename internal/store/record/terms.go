package record

// The kinds of row in the table terms. The migrations explain them.
const (
	TermEventID     = 1
	TermTransaction = 2
	TermObject      = 3
	TermMessage     = 4
)

// The values of the column unread, for events and variants. The migrations explain them.
const (
	Done             = 0
	UnreadNew        = 1
	UnreadHistory    = 2
	UnindexedHistory = 3
)

// The values of the column gap in the table former_statuses. The migrations explain them.
const (
	NoGap       = 0
	GapKnown    = 1
	GapAfterEnd = 2
)
