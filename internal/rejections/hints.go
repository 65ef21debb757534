package rejections

import (
	"context"
	"errors"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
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

// recoverHints has the ids in the genuine requests looked up.
func (k *Keeper) recoverHints(ctx context.Context, s *spec.Source, ids []int64, request RecoveryRequest, outcome *Outcome) error {
	for _, id := range ids {
		var hints []payment.Hint
		r, err := k.store.Rejection(ctx, id)
		if err == nil {
			hints, _, err = reverifyHint(ctx, s, &r, request.ClockError)
		}
		for _, hint := range hints {
			if err == nil && !request.DryRun {
				err = k.saveHint(ctx, s.Name, hint)
			}
		}
		if err == nil && !request.DryRun {
			err = k.store.DropRejections(ctx, []int64{id})
		}
		switch refusal, refused := errors.AsType[*scheme.Rejection](err); {
		case refused:
			outcome.Refused++
			outcome.Reasons[refusal.Reason]++
		case err == nil:
			outcome.Recovered++
		case !errors.Is(err, model.ErrNotFound):
			return err
		}
		outcome.Examined = outcome.Recovered + outcome.Refused
	}
	return nil
}
