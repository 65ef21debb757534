package sqlstore

import (
	"context"
	"fmt"
)

// A Recovered request is a rejection that has since verified.
type Recovered struct {
	Rejection int64
	Arrival
}

// A Recovery admits one source's rejections, in parts, under one audit record.
type Recovery struct {
	// Admitted counts the new events so far, and Repeats the others.
	Admitted, Repeats int

	store *Store
	act   act
	terms string
	// met is nil unless this is a dry run. It stands in for the marks.
	met map[digest]bool
}

// NewRecovery returns one that has admitted nothing. Terms is for its record.
func (s *Store) NewRecovery(ctx context.Context, source, terms string, dryRun bool) *Recovery {
	r := &Recovery{store: s, act: newAct(ctx, "rejections.recover", source), terms: terms}
	if dryRun {
		r.met = map[digest]bool{}
	}
	return r
}

// RecoveryPart is the most that Admit should be given, as all nodes wait for it.
const RecoveryPart = redeliverRows

// Admit passes requests through the duplicate check, stores the new ones, and
// deletes their rejections, all in one commit. It returns what each was.
func (r *Recovery) Admit(ctx context.Context, part []Recovered) (novelties []Novelty, err error) {
	if r.met != nil {
		novelties, err = r.rehearse(ctx, part)
	} else {
		novelties, err = write(ctx, r.store, alone, func(t *tx) ([]Novelty, error) { return r.admit(t, part) })
	}
	if err != nil {
		return nil, fmt.Errorf("admit rejections: %w", err)
	}
	r.Admitted, r.Repeats = r.after(novelties)
	return novelties, nil
}

func (r *Recovery) after(novelties []Novelty) (admitted, repeats int) {
	admitted, repeats = r.Admitted, r.Repeats
	for _, novelty := range novelties {
		if novelty == New {
			admitted++
		} else {
			repeats++
		}
	}
	return admitted, repeats
}

func (r *Recovery) admit(t *tx, part []Recovered) (novelties []Novelty, err error) {
	var ids set
	for _, p := range part {
		p.tidy()
		p.recovered = true
		c, err := t.claim(&p.Arrival)
		if err != nil {
			return nil, err
		}
		receipt, err := t.accept(c)
		if err != nil {
			return nil, err
		}
		if receipt.repairs {
			if err := t.repair(&p.Arrival); err != nil {
				return nil, err
			}
		}
		novelties, ids = append(novelties, receipt.Novelty), append(ids, p.Rejection)
	}
	if err := t.dropRejections(ids); err != nil {
		return nil, err
	}
	admitted, repeats := r.after(novelties)
	return novelties, t.audit(r.act, fmt.Sprintf("admitted %d, already known %d%s", admitted, repeats, r.terms))
}

func (r *Recovery) rehearse(ctx context.Context, part []Recovered) (novelties []Novelty, err error) {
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
			novelties = append(novelties, Replay)
			continue
		case known(byIdentity):
			novelties = append(novelties, Duplicate)
		default:
			novelties = append(novelties, New)
		}
		r.met[c.keys[byFingerprint]], r.met[c.keys[byIdentity]] = true, true
	}
	return novelties, err
}

// overtaken reports whether an event with another status, of no lower rank, came
// after an arrival and was stored before it. Last is its payment's latest event.
func (t *tx) overtaken(a *Arrival, object, last int64) (overtaken bool, err error) {
	for steps, found := 0, true; found && err == nil && !overtaken && steps < maxSteps; steps++ {
		found, err = t.row([]any{&overtaken, &last}, `SELECT received_at > ? AND rank >= ? AND status NOT IN ('', ?), previous FROM events WHERE seq = ? AND object = ?`,
			a.ReceivedAt.UnixMilli(), a.Rank, a.Status, last, object)
	}
	return overtaken, err
}
