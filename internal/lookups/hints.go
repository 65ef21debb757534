package lookups

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/providerapi"
	"github.com/postern/postern/internal/spec"
)

// This file serves the providers whose callbacks are only hints. Their events are their API's answers.

// fullFor is how long a node believes that the store has no room for unknown hints, without counting them again.
const fullFor = 250 * time.Millisecond

func (q *queue) isFull() bool {
	left := time.Until(time.UnixMilli(q.fullUntil.Load()))
	return left > 0 && left <= fullFor
}

// SaveHint returns nil once the hint survives a crash. The error is [model.ErrTooManyHints] if there is no room.
func (a *Asker) SaveHint(ctx context.Context, source string, h payment.Hint) error {
	q := a.queueOf(source)
	if q.isFull() {
		familiar := func(ctx context.Context, ids []string) ([]string, error) {
			return a.parts.Store.FamiliarIDs(ctx, source, ids)
		}
		if passes, err := q.screen.passes(ctx, h.ID, familiar); !passes {
			return cmp.Or(err, model.ErrTooManyHints)
		}
	}
	select {
	case q.saving <- struct{}{}:
		defer func() { <-q.saving }()
	case <-ctx.Done():
		return fmt.Errorf("wait to save a hint: %w", ctx.Err())
	}
	full := q.isFull()
	err := a.parts.Store.SaveHint(ctx, source, h, full)
	if errors.Is(err, model.ErrTooManyHints) && !full {
		q.fullUntil.Store(time.Now().Add(fullFor).UnixMilli())
	}
	return err
}

// storeAnswer stores an answer as an event, unless it says the same as the one before. It reports whether it is new.
//
// The event's identity is part of the stored format. It is made from what the answer says about money, and from how
// often the payment has been in that state before. Nothing of the callback is in it, so a forged or an early callback
// cannot suppress a real event.
func (a *Asker) storeAnswer(ctx context.Context, s *spec.Source, q model.Question, result providerapi.Result) (isNew bool, err error) {
	first, content := result.Reports[0], sha256.New()
	for _, r := range result.Reports {
		f := payment.Fold([]payment.Report{r})
		fmt.Fprintf(content, "%s %q %q %q %q\n", r.Kind, r.ID, r.Status, f.OrderID, f.Flags)
		for _, total := range []*payment.Amount{f.Price, f.Due, f.Received, f.Refunded, f.Disputed} {
			if total.IsPositive() {
				fmt.Fprint(content, total.Value.String(), " ", total.Currency)
			}
			fmt.Fprintln(content)
		}
		fmt.Fprintln(content, f.Outcome)
	}
	object := string(first.Kind) + " " + first.ID
	name, subject, status := object, string(first.Kind), first.Status
	outcome := payment.Fold([]payment.Report{first}).Outcome
	if first.Answer == nil {
		// A part, such as a refund, has states of its own. Its event must not look like one about the whole payment.
		subject, status, outcome = cmp.Or(q.Request, subject), "", ""
		name = fmt.Sprintf("%s %s %s", object, subject, q.ID)
		fmt.Fprintln(content, name)
	}
	digest := hex.EncodeToString(content.Sum(nil)[:16])
	returns, current, err := a.parts.Store.NumberAnswer(ctx, q, name, digest)
	if err != nil || !current {
		return false, err
	}
	identity, objectKey := sha256.Sum256(fmt.Appendf(nil, "answer %s %d", digest, returns)), sha256.Sum256([]byte(object))
	receipt, err := a.parts.Accept(ctx, model.Arrival{
		Source: s.Name, Identity: identity, Fingerprint: identity, OwnID: true, RetryHorizon: s.RetryHorizon,
		EventID: first.ID + ":" + hex.EncodeToString(identity[:4]),
		Type:    subject + "." + cmp.Or(first.Status, string(outcome), "updated"),
		Object:  first.ID, ObjectKind: string(first.Kind), ObjectKey: objectKey[:],
		Status: status, Rank: max(outcome.EventRank(), outcome.Rank()), Final: outcome != "" && !outcome.IsOpen(),
		HappenedAt: q.LeasedAt, ReceivedAt: time.Now(), TraceID: hex.EncodeToString(identity[:16]),
		ContentType: "application/json", Body: result.Body, BodyDigest: sha256.Sum256(result.Body),
	})
	if err != nil {
		return false, err
	}
	a.parts.Telemetry.Filtered(ctx, s.Name, receipt.Filtered, slog.String("id", receipt.ID))
	a.parts.WakeLedger(s.Name)
	return receipt.Result == model.New, nil
}
