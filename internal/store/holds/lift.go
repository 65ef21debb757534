package holds

import (
	"context"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
)

// Lift ends the holds of one kind on a destination or on a source, and reports whether there was any. Ending a pause
// also ends the holds after a 410. If digest is not empty, it ends only the hold that has that digest.
//
// For a whole source, it also ends the pauses of single destinations, unless the source was paused during them. So
// pausing and resuming a source leaves those as they were, however often it is resumed.
func (s *Store) Lift(ctx context.Context, route model.Route, kind model.HoldKind, digest string) (bool, error) {
	actions := map[model.HoldKind]string{model.Paused: "sources.resume", model.Quarantined: "sources.release"}
	entry := audit.NewEntry(ctx, actions[kind], route.String())
	return db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) bool {
		source, _ := find(t, route)
		var chosen []model.Hold
		for _, h := range holdsOf(t, source) {
			switch {
			case (h.Kind == model.Quarantined) != (kind == model.Quarantined):
			case route.Destination != "" && h.Destination != route.Destination:
			case digest != "" && h.Digest() != digest:
			case digest == "" && h.Destination != route.Destination && h.Kind == model.Paused && wasPausedDuring(t, source.ID, h):
			default:
				chosen = append(chosen, h)
			}
		}
		if len(chosen) == 0 {
			return false
		}
		var names []string
		for _, h := range chosen {
			end(t, h)
			names = append(names, describe(h))
		}
		for _, d := range source.Destinations {
			s.signals.AfterCommit(t, d.ID)
		}
		entry.Write(t, "ended "+strings.Join(names, ", and "))
		return true
	})
}

// end sets until to 1 and not to the current time, so that a clock that is set back cannot bring the hold back. The
// time of the end is kept in since.
func end(t *db.Tx, h model.Hold) {
	source, destination := find(t, model.Route{Source: h.Source, Destination: h.Destination})
	t.Exec(`UPDATE {holds} SET until = 1, since = $1 WHERE source = $2 AND destination = $3 AND kind = $4`,
		t.Now, source.ID, destination, h.Kind)
}

// wasPausedDuring reports whether the whole source has been paused at any time since a hold began.
func wasPausedDuring(t *db.Tx, source int64, h model.Hold) bool {
	return t.Query(`
		SELECT 1 FROM {holds} WHERE source = $1 AND destination = 0 AND kind = 'paused'
		AND (until = 0 OR until > $2 OR since >= $2)`, source, h.Since.UnixMilli()).Exists()
}
