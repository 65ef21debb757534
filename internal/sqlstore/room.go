package sqlstore

import "errors"

var errNoRoom = errors.New("the disk is nearly full, and what is left is kept for delivering and pruning; " +
	"free some space, or shorten retention")

// rowOverhead is about what an event takes beside its body.
const rowOverhead = 1 << 10

// takeRoom must be called before anything is stored that a sender has sent. Without
// it, senders could fill the disk so far that nothing could be deleted any more.
func (t *tx) takeRoom(bodyBytes int) error {
	if t.disk == nil {
		return nil
	}
	if t.room == nil {
		room, err := t.disk.Room(t.conn)
		if err != nil {
			return err
		}
		t.room = &room
	}
	if *t.room -= int64(bodyBytes) + rowOverhead; *t.room < 0 {
		return errNoRoom
	}
	return nil
}
