package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
)

// isSuspect is a condition on variants, which its index serves.
const isSuspect = `state = 'suspect'`

// hasSuspect is a condition on "events e".
const hasSuspect = `EXISTS (SELECT 1 FROM variants INDEXED BY variants_suspect WHERE event = e.seq AND ` + isSuspect + `)`

const (
	// suspectSamples of a source are read for their fields, of which maxFieldNames are given.
	suspectSamples = 50
	maxFieldNames  = 12
)

// OpenSuspects returns one entry for each source that has any.
func (s *Store) OpenSuspects(ctx context.Context) ([]model.Suspects, error) {
	const from = ` FROM variants v INDEXED BY variants_suspect CROSS JOIN events e WHERE v.` + isSuspect + ` AND e.seq = v.event`
	all, err := collect(ctx, s.reader, func(rows *sql.Rows) (found model.Suspects, err error) {
		err = rows.Scan(&found.Source, &found.Count)
		return found, err
	}, `SELECT (SELECT name FROM sources WHERE id = e.source), count(*)`+from+` GROUP BY e.source`)
	for i := 0; i < len(all) && err == nil; i++ {
		found := &all[i]
		var names [][]string
		names, err = collect(ctx, s.reader, func(rows *sql.Rows) ([]string, error) {
			var identity []byte
			var differs string
			err := rows.Scan(&identity, &differs)
			found.Example = formatID(identity)
			return decodeNames(differs), err
		}, `SELECT e.digest, v.differs`+from+` AND e.source = `+sourceNamed+` ORDER BY v.event DESC LIMIT ?2`, found.Source, suspectSamples)
		found.Differs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names...))))
		found.Differs = found.Differs[:min(len(found.Differs), maxFieldNames)]
	}
	if err != nil {
		return nil, fmt.Errorf("count suspect duplicates: %w", err)
	}
	return all, nil
}

// decodeNames returns none for a list that is absent or damaged.
func decodeNames(text string) (names []string) {
	if json.Unmarshal([]byte(text), &names) != nil {
		return nil
	}
	return names
}

// SuspectNumbers returns the numbers of an event's suspect variants, oldest first.
func (s *Store) SuspectNumbers(ctx context.Context, e model.EventSummary) ([]int64, error) {
	return collect(ctx, s.reader, scanInt, `SELECT number FROM variants WHERE event = ? AND `+isSuspect+` ORDER BY number`, e.Cursor)
}

// Dismiss takes an event's suspect variant for a true duplicate. Number 0 means
// all of them. They can still be delivered until the event is pruned.
func (s *Store) Dismiss(ctx context.Context, e model.EventSummary, number int64, reason string) error {
	a := newAct(ctx, "events.dismiss", e.ID)
	return s.do(ctx, alone, &job{run: func(t *tx) error {
		if err := t.checkListed(e); err != nil {
			return err
		}
		dismissed, err := t.overwrite(`UPDATE variants SET state = ? WHERE event = ? AND CAST(? AS bigint) IN (0, number) AND `+isSuspect,
			string(model.VariantDismissed), e.Cursor, number)
		switch {
		case err != nil:
			return err
		case dismissed == 0 && number != 0:
			return model.Refusal(fmt.Sprintf("it has no suspect variant with the number %d", number))
		case dismissed == 0:
			return model.Refusal("it has no suspect duplicate")
		case number != 0:
			return t.audit(a, fmt.Sprintf("variant %d. %s", number, reason))
		}
		return t.audit(a, fmt.Sprintf("all %d suspect variants. %s", dismissed, reason))
	}})
}
