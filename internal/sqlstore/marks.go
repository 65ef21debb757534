package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// A mark records that a digest has been met. Marks are what makes an event
// known, and they outlive it.
type mark struct {
	kind markKind
	// ref is an identity's event, an object's id, or the time at which a
	// fingerprint may be forgotten, which is 0 if it must last.
	ref    int64
	seenAt int64
}

// The values are stored.
type markKind byte

const (
	identityMark    markKind = 1
	fingerprintMark markKind = 2
	objectMark      markKind = 3
)

const markColumns = `digest bytea, kind, ref, seen_at`

// unknown is the ref of a digest that has no mark.
const unknown = -1

// lookUps[i] finds the marks of rowsAtOnce[i] claims, and gives each one's place
// among its arguments.
var lookUps = func() (queries [len(rowsAtOnce)]string) {
	for i, claims := range rowsAtOnce {
		rows := make([]string, claims*digestsOfClaim)
		for place := range rows {
			rows[place] = fmt.Sprintf(`(%d, ?/*shared:::bytea*/)`, place)
		}
		// CROSS fixes the order of the join in SQLite.
		queries[i] = `SELECT k.column1, m.ref FROM (VALUES ` + strings.Join(rows, ", ") + `) k CROSS JOIN marks m WHERE m.digest = k.column2`
	}
	return queries
}()

// lookUp sets the claims' refs as earlier commits left them.
func (t *tx) lookUp(claims []*claim) error {
	keys := make([]any, 0, len(claims)*digestsOfClaim)
	for _, c := range claims {
		for i := range c.keys {
			keys, c.refs[i] = append(keys, c.keys[i][:]), unknown
			if m, ok := t.recent.get(c.keys[i]); ok {
				c.refs[i] = m.ref
			}
		}
	}
	for i, n := range rowsAtOnce {
		for ; len(claims) >= n; claims, keys = claims[n:], keys[n*digestsOfClaim:] {
			rows, err := t.ask(lookUps[i], keys[:n*digestsOfClaim]...)
			if err != nil {
				return err
			}
			if _, err := scanAll(rows, func(rows *sql.Rows) (ref int64, err error) {
				var place int
				if err = rows.Scan(&place, &ref); err == nil {
					claims[place/digestsOfClaim].refs[place%digestsOfClaim] = ref
				}
				return ref, err
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// addOwnMarks brings a claim's refs up to date with this transaction.
func (t *tx) addOwnMarks(c *claim) {
	for i, key := range c.keys {
		if m, ok := t.marks[key]; ok {
			c.refs[i] = m.ref
		}
	}
	c.refs[byIdentity] = t.believe(c.keys[byIdentity], c.refs[byIdentity])
}

// refOf returns the ref of one digest's mark, or unknown.
func (t *tx) refOf(key digest) (int64, error) {
	if m, ok := t.marks[key]; ok {
		return t.believe(key, m.ref), nil
	}
	if m, ok := t.recent.get(key); ok {
		return m.ref, nil
	}
	ref := int64(unknown)
	_, err := t.row([]any{&ref}, `SELECT ref FROM marks WHERE digest = ?`, key[:])
	return t.believe(key, ref), err
}

// seenAt returns when a digest that has a mark was first met.
func (t *tx) seenAt(key digest) (int64, error) {
	if m, ok := t.marks[key]; ok {
		return m.seenAt, nil
	}
	if m, ok := t.recent.get(key); ok {
		return m.seenAt, nil
	}
	return t.number(`SELECT seen_at FROM marks WHERE digest = ?`, key[:])
}

func (t *tx) mark(key digest, kind markKind, ref int64) { t.marks[key] = mark{kind, ref, t.now} }

// identity finds an event's mark by our id, outside the writer. Memory is asked
// first, as a mark leaves it only once it is filed.
func (s *Store) identity(ctx context.Context, id string) (m mark, found bool, err error) {
	key, ok := parseID(id)
	if !ok {
		return m, false, nil
	}
	if m, found = s.recent.get(key); !found {
		_, err = one(ctx, s.reader, []any{&m.kind, &m.ref, &m.seenAt}, `SELECT kind, ref, seen_at FROM marks WHERE digest = ?`, key[:])
	}
	return m, m.kind == identityMark && m.ref > noEvent, err
}
