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
