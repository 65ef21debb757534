package ingress

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/netip"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/telemetry"
)

// A HintSaver returns nil only once the hint survives a crash.
type HintSaver func(ctx context.Context, source string, h payment.Hint) error

// receiveHint takes a verified callback that does not prove the money. Only the ids that it names are saved.
func (h *Handler) receiveHint(
	ctx context.Context, s *route, request scheme.Request, proof *scheme.Proof, ip netip.Addr, report *telemetry.Request,
) error {
	digest := sha256.Sum256(request.Body)
	report.BodyDigest = digest[:]
	hints, err := proof.Hints()
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		h.observer.Rejected(Rejected{
			Source: s.Source, Request: request, Rejection: rejection, Sender: ip, TraceID: report.TraceID, KeyID: proof.KeyID,
		})
		return err
	}
	report.Result = telemetry.Hint
	if len(hints) == 0 {
		report.Detail = "it names nothing to look up"
		return nil
	}
	report.Object = hints[0].ID
	for _, hint := range hints {
		if err == nil {
			err = h.saveHint(ctx, s.Name, hint)
		}
	}
	// A refusal for lack of room has an alert of its own, and says nothing about our speed.
	if !errors.Is(err, model.ErrTooManyHints) {
		h.observer.Verified(Verified{Source: s.Source, KeyID: proof.KeyID, At: request.At, SignedAt: proof.SentAt, Stored: err == nil})
	}
	return err
}
