package events

import (
	"context"
	"fmt"
	"math"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/rejectstore"
)

// A recovery is a [model.Recovery].
type recovery struct {
	store           *Store
	entry           audit.Entry
	terms           string
	admitted, known int
	// dryRunKeys is nil unless this is a dry run. It holds the keys that the earlier parts would have stored.
	dryRunKeys map[dedupe.Key]int64
}

// NewRecovery starts the recovery of one source's rejections. Terms is added to the detail of its audit record.
func (s *Store) NewRecovery(ctx context.Context, source, terms string, dryRun bool) model.Recovery {
	r := &recovery{store: s, entry: audit.NewEntry(ctx, "rejections.recover", source), terms: terms}
	if dryRun {
		r.dryRunKeys = map[dedupe.Key]int64{}
	}
	return r
}

func (r *recovery) Totals() (admitted, known int) { return r.admitted, r.known }

func (r *recovery) Admit(ctx context.Context, part []model.Recovered) (results []model.DedupeResult, err error) {
	if r.dryRunKeys != nil {
		results, err = r.dryRun(ctx, part)
	} else {
		ahead := make([]verdicts, len(part))
		for i := range part {
			ahead[i] = r.store.checkAhead(&part[i].Arrival)
		}
		results, err = writeExclusive(ctx, r.store, func(t *tx) []model.DedupeResult { return r.admit(t, part, ahead) })
	}
	if err != nil {
		return nil, db.Wrap("admit rejections", err)
	}
	r.admitted, r.known = r.totalsWith(results)
	return results, nil
}

func (r *recovery) totalsWith(results []model.DedupeResult) (admitted, known int) {
	admitted, known = r.Totals()
	for _, result := range results {
		if result == model.New {
			admitted++
		} else {
			known++
		}
	}
	return admitted, known
}

func (r *recovery) admit(t *tx, part []model.Recovered, ahead []verdicts) (results []model.DedupeResult) {
	var rejections []int64
	for i, p := range part {
		a := t.withKeys(new(cleaned(p.Arrival)))
		a.recovered, a.verdicts = true, ahead[i]
		results = append(results, t.accept(a).Result)
		if a.repairs {
			t.repair(a.Arrival)
		}
		rejections = append(rejections, p.Rejection)
	}
	rejectstore.Delete(t.Tx, rejections)
	admitted, known := r.totalsWith(results)
	r.entry.Write(t.Tx, fmt.Sprintf("admitted %d, already known %d%s", admitted, known, r.terms))
	return results
}

// dryRun runs the real duplicate check, on keys that are not stored.
func (r *recovery) dryRun(ctx context.Context, part []model.Recovered) ([]model.DedupeResult, error) {
	type outcome struct {
		results []model.DedupeResult
		added   map[dedupe.Key]dedupe.Entry
	}
	out, err := db.Write(ctx, r.store.parts.DB, db.SharedLock, func(dbTx *db.Tx) (out outcome) {
		t := r.store.begin(dbTx, dedupe.DryRun(dbTx, r.store.parts.Index, r.dryRunKeys))
		for i := range part {
			a := t.withKeys(&part[i].Arrival)
			result := t.classify(a)
			if result == model.New {
				t.keys.Add(a.identity.key, dedupe.Identity, math.MaxInt64)
			}
			out.results = append(out.results, result)
		}
		out.added = t.keys.Added()
		return out
	})
	for key, e := range out.added {
		r.dryRunKeys[key] = e.Ref
	}
	return out.results, err
}
