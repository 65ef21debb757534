package sqlstore

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/model"
)

type recovery struct {
	Admitted, Repeats int
	store             *Store
	act               act
	terms             string
	// met is nil unless this is a dry run. It stands in for the marks.
	met map[digest]bool
}

// NewRecovery returns one that has admitted nothing. Terms is for its record.
func (s *Store) NewRecovery(ctx context.Context, source, terms string, dryRun bool) model.Recovery {
	r := &recovery{store: s, act: newAct(ctx, "rejections.recover", source), terms: terms}
	if dryRun {
		r.met = map[digest]bool{}
	}
	return r
}

// Admit passes requests through the duplicate check, stores the new ones, and
// deletes their rejections, all in one commit. It returns what each was.
func (r *recovery) Admit(ctx context.Context, part []model.Recovered) (novelties []model.DedupeResult, err error) {
	if r.met != nil {
		novelties, err = r.rehearse(ctx, part)
	} else {
		novelties, err = write(ctx, r.store, alone, func(t *tx) ([]model.DedupeResult, error) { return r.admit(t, part) })
	}
	if err != nil {
		return nil, fmt.Errorf("admit rejections: %w", err)
	}
	r.Admitted, r.Repeats = r.after(novelties)
	return novelties, nil
}

// Totals counts the new events so far, and the others.
func (r *recovery) Totals() (admitted, known int) { return r.Admitted, r.Repeats }

func (r *recovery) after(novelties []model.DedupeResult) (admitted, repeats int) {
	admitted, repeats = r.Admitted, r.Repeats
	for _, novelty := range novelties {
		if novelty == model.New {
			admitted++
		} else {
			repeats++
		}
	}
	return admitted, repeats
}

func (r *recovery) admit(t *tx, part []model.Recovered) (novelties []model.DedupeResult, err error) {
	var ids set
	for _, p := range part {
		tidy(&p.Arrival)
		c, err := t.claim(&p.Arrival)
		if err != nil {
			return nil, err
		}
		c.recovered = true
		receipt, err := t.accept(c)
		if err != nil {
			return nil, err
		}
		if c.repairs {
			if err := t.repair(&p.Arrival); err != nil {
				return nil, err
			}
		}
		novelties, ids = append(novelties, receipt.Result), append(ids, p.Rejection)
	}
	if err := t.dropRejections(ids); err != nil {
		return nil, err
	}
	admitted, repeats := r.after(novelties)
	return novelties, t.audit(r.act, fmt.Sprintf("admitted %d, already known %d%s", admitted, repeats, r.terms))
}

func (r *recovery) rehearse(ctx context.Context, part []model.Recovered) (novelties []model.DedupeResult, err error) {
	claims, err := write(ctx, r.store, together, func(t *tx) (claims []*claim, err error) {
		for i := range part {
			c, err := t.claim(&part[i].Arrival)
			if err == nil {
				err = t.recognise(c)
			}
			if err != nil {
				return nil, err
			}
			claims = append(claims, c)
		}
		return claims, nil
	})
	for _, c := range claims {
		known := func(by int) bool { return c.refs[by] != unknown || r.met[c.keys[by]] }
		switch {
		case known(byFingerprint):
			novelties = append(novelties, model.Replay)
			continue
		case known(byIdentity):
			novelties = append(novelties, model.Duplicate)
		default:
			novelties = append(novelties, model.New)
		}
		r.met[c.keys[byFingerprint]], r.met[c.keys[byIdentity]] = true, true
	}
	return novelties, err
}

// overtaken reports whether an event with another status, of no lower rank, came
// after an arrival and was stored before it. Last is its payment's latest event.
func (t *tx) overtaken(a *model.Arrival, object, last int64) (overtaken bool, err error) {
	for steps, found := 0, true; found && err == nil && !overtaken && steps < maxSteps; steps++ {
		found, err = t.row([]any{&overtaken, &last}, `SELECT received_at > ? AND rank >= ? AND status NOT IN ('', ?), previous FROM events WHERE seq = ? AND object = ?`,
			a.ReceivedAt.UnixMilli(), a.Rank, a.Status, last, object)
	}
	return overtaken, err
}
