package ledger

import (
	"time"

	"github.com/postern/postern/internal/model"
)

// commitTime is longer than any transaction that stores an event.
const commitTime = 30 * time.Second

// A cursor says where the search for a source's new events starts. Without it, PostgreSQL would walk over the index
// entries of all events that have been read since its last vacuum.
//
// An event can be committed after one with a higher row number. So the cursor stays commitTime behind the reading.
// Otherwise such an event would be missed for a moment, and a later event of its payment could be read first.
type cursor struct {
	after int64
	// next is the row number that the reading had reached at reachedAt.
	next      int64
	reachedAt time.Time
}

// note takes the result of a search that began at that time, and found events.
func (c *cursor) note(began time.Time, result model.ReadResult) {
	// A search from the start can find older events, such as those that a resend has repaired.
	c.after, c.next = min(c.after, result.Last), min(c.next, result.Last)
	if began.Sub(c.reachedAt) >= commitTime {
		c.after, c.next, c.reachedAt = c.next, result.Last, time.Now()
	}
}
