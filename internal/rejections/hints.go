package rejections

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/spec"
)

// This file recovers the callbacks that are only hints. Such a body must never become an event, because the source's
// events are believed as its API's answers.

// reverifyHint is like reverify. There are no hints if the request names nothing to look up.
func reverifyHint(ctx context.Context, s *spec.Source, r *model.Rejection, skew time.Duration) (h []payment.Hint, keyID string, err error) {
	proof, err := verifyAgain(ctx, s, r, skew, time.Now())
	if err != nil {
		return nil, "", err
	}
	hints, err := proof.Hints()
	return hints, proof.KeyID, err
}

// recoverHints has the ids in a genuine request looked up.
func (r *run) recoverHints(ctx context.Context, rejection *model.Rejection) error {
	hints, _, err := reverifyHint(ctx, r.source, rejection, r.request.ClockError)
	if err != nil {
		return err
	}
	if !r.request.DryRun {
		for _, hint := range hints {
			if err := r.keeper.saveHint(ctx, r.source.Name, hint); err != nil {
				return err
			}
		}
		if err := r.keeper.store.DropRejections(ctx, []int64{rejection.ID}); err != nil {
			return err
		}
	}
	r.outcome.Recovered++
	return nil
}
