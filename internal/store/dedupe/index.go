package dedupe

import (
	"context"

	"github.com/postern/postern/internal/store/db"
)

// An Entry is what is stored with a key.
type Entry struct {
	Kind Kind
	// Ref is the row number of an identity's event, or of an object. For a fingerprint, it is the time after which the
	// key may be forgotten, or 0 if it must last.
	Ref    int64
	SeenAt int64
}

// Special values of Ref.
const (
	// NoEvent is the Ref of an identity that has no event of its own.
	NoEvent = 0
	// Unknown stands for a key that is not stored.
	Unknown = -1
	// ForOlderNodes is the Ref of a key that only nodes of an earlier version take for an event. To this version the key
	// is unknown, because another event may have that identity today.
	ForOlderNodes = -2
)

// An Index stores the keys.
type Index interface {
	// Begin returns one job's view of the keys. What the job adds is stored by the transaction's commit.
	Begin(t *db.Tx) *Keys
	// Find returns a key's committed entry. Its Ref is [Unknown] if there is none.
	Find(q *db.Conn, key Key) Entry
	// Epoch changes whenever committed keys may have been lost. It is not valid while that cannot be known.
	Epoch() (epoch string, valid bool)
	// Maintain does the index's background work. Call it about once a second.
	Maintain(ctx context.Context) error
	// Warm prepares for finding keys fast. It may take seconds. Call it about once a second, and never twice at a time.
	Warm(ctx context.Context) error
	// Flush returns once every key that is committed now is in the table.
	Flush(ctx context.Context) error
}

func findInTable(q *db.Conn, key Key) Entry {
	e := Entry{Ref: Unknown}
	q.Query(`SELECT kind, ref, seen_at FROM {marks} WHERE digest = $1`, key[:]).One(&e.Kind, &e.Ref, &e.SeenAt)
	return e
}

func addRow(rows *db.Rows, key Key, e Entry) {
	rows.Blob("digest", key[:]).Int("kind", int64(e.Kind)).Int("ref", e.Ref).Int("seen_at", e.SeenAt)
}

// FindEvent returns the entry of the event that has one of our ids. The event itself may have been pruned.
func FindEvent(q *db.Conn, index Index, id string) (e Entry, found bool) {
	key, ok := ParseID(id)
	if ok {
		e = index.Find(q, key)
	}
	return e, e.Kind == Identity && e.Ref > NoEvent
}

// Keys is one job's view of the index: the committed keys, and those that its transaction has added.
type Keys struct {
	tx    *db.Tx
	index Index
	added map[Key]Entry
	// prefetched holds the Refs of committed keys that have been read in advance.
	prefetched map[Key]int64
	// reserved holds the keys that were found to be stored [ForOlderNodes].
	reserved map[Key]bool
}

// DryRun returns a view whose additions are not stored. It takes the keys in earlier for committed.
func DryRun(t *db.Tx, index Index, earlier map[Key]int64) *Keys {
	return &Keys{tx: t, index: index, added: map[Key]Entry{}, prefetched: earlier}
}

// Added returns the keys that the transaction has added.
func (k *Keys) Added() map[Key]Entry { return k.added }

// SetPrefetched takes the committed Refs of many keys, so that Ref needs no query for them.
func (k *Keys) SetPrefetched(refs map[Key]int64) { k.prefetched = refs }

// Ref returns a key's Ref, or [Unknown].
func (k *Keys) Ref(key Key) int64 {
	ref := k.storedRef(key)
	if ref != ForOlderNodes {
		return ref
	}
	if k.reserved == nil {
		k.reserved = map[Key]bool{}
	}
	k.reserved[key] = true
	return Unknown
}

func (k *Keys) storedRef(key Key) int64 {
	if e, ok := k.added[key]; ok {
		return e.Ref
	}
	if ref, ok := k.prefetched[key]; ok {
		return ref
	}
	return k.index.Find(k.tx.Conn, key).Ref
}

// Has reports whether a key is known.
func (k *Keys) Has(key Key) bool { return k.Ref(key) != Unknown }

// IsForOlderNodes reports whether Ref has found a key to be stored [ForOlderNodes].
func (k *Keys) IsForOlderNodes(key Key) bool { return k.reserved[key] }

// SeenAt returns when a known key was added.
func (k *Keys) SeenAt(key Key) int64 {
	if e, ok := k.added[key]; ok {
		return e.SeenAt
	}
	return k.index.Find(k.tx.Conn, key).SeenAt
}

// Add adds a key, which must be unknown.
func (k *Keys) Add(key Key, kind Kind, ref int64) { k.added[key] = Entry{kind, ref, k.tx.Now} }

// AddIfUnknown adds an identity key, unless it is known.
func (k *Keys) AddIfUnknown(identity Key, ref int64) {
	if !k.Has(identity) {
		k.Add(identity, Identity, ref)
	}
}
