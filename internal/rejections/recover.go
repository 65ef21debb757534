package rejections

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/textproto"
	"slices"
	"time"

	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// requestOf rebuilds the request from a stored rejection.
func requestOf(r *model.Rejection) (scheme.Request, error) {
	headerLines := bufio.NewReader(bytes.NewReader(slices.Concat(r.Header, []byte("\r\n"))))
	header, err := textproto.NewReader(headerLines).ReadMIMEHeader()
	request := scheme.Request{Method: http.MethodPost, URL: r.URL, Header: http.Header(header), At: r.ReceivedAt}
	if err == nil {
		request.Restore()
		hold := body.NewBudget(2 * scheme.MaxBodyLimit).Hold(nil)
		request.Body, request.Compressed, err = hold.Inflate(request.Header, r.Body, r.BodyBytes)
	}
	if err != nil {
		return request, &scheme.Rejection{Reason: scheme.MalformedBody, Detail: "what was kept of it cannot be read"}
	}
	return request, nil
}

// Explained is a rejection together with the result of verifying it with the current keys.
type Explained struct {
	model.Rejection
	Header http.Header
	Body   []byte
	// Recoverable is set if it verifies now. Hint says why, or why not.
	Recoverable bool
	Hint        string
}

// Explain returns one rejection with its headers and body.
func (k *Keeper) Explain(ctx context.Context, id int64) (Explained, error) {
	r, err := k.store.Rejection(ctx, id)
	if err != nil {
		return Explained{}, err
	}
	request, err := requestOf(&r)
	e := Explained{Rejection: r, Header: request.Header, Body: request.Body}
	source := k.sources()[r.Source]
	if source == nil {
		e.Hint = "this node's configuration does not have its source"
		return e, nil
	}
	var admitted model.Recovered
	if err == nil && source.Scheme.OnlyHints() {
		_, admitted.KeyID, err = reverifyHint(ctx, source, &r, 0)
	} else if err == nil {
		admitted, err = reverify(ctx, source, &r, 0)
	}
	switch refusal, refused := errors.AsType[*scheme.Rejection](err); {
	case err == nil:
		e.Recoverable = true
		e.Hint = fmt.Sprintf("it is genuine: key %q verifies it now, so it can be recovered", admitted.KeyID)
	case !refused:
		return e, err
	default:
		e.Hint = cmp.Or(k.Why(ctx, r.Source, request), refusal.Detail)
	}
	return e, nil
}

// Why explains why the current keys refuse a request, or returns "" if they accept it. It is slow.
func (k *Keeper) Why(ctx context.Context, name string, r scheme.Request) string {
	sources, others := k.sources(), map[string]*scheme.Verifier{}
	for other, source := range sources {
		if other != name {
			others[other] = source.Verifier
		}
	}
	if sources[name] == nil {
		return ""
	}
	return sources[name].Verifier.ForRecovery(time.Now(), 0).Explain(ctx, r, others)
}

// verifyAgain verifies a rejection with the current keys. The time window is measured from when the request arrived.
func verifyAgain(ctx context.Context, s *spec.Source, r *model.Rejection, skew time.Duration, now time.Time) (scheme.Proof, error) {
	request, err := requestOf(r)
	if err != nil {
		return scheme.Proof{}, err
	}
	return s.Verifier.ForRecovery(now, skew).Verify(ctx, request)
}

// reverify returns the event in a rejection that verifies now.
func reverify(ctx context.Context, s *spec.Source, r *model.Rejection, skew time.Duration) (model.Recovered, error) {
	now := time.Now()
	proof, err := verifyAgain(ctx, s, r, skew, now)
	if err != nil {
		return model.Recovered{}, err
	}
	a := ingress.Arrival(s, new(proof.Event()), proof.Body(), proof.KeyID, r.ReceivedAt, r.TraceID)
	if !a.FingerprintUntil.IsZero() && a.FingerprintUntil.Before(now.Add(time.Minute)) {
		const detail = "it was signed so long ago that a replay of it would not be recognised"
		return model.Recovered{}, &scheme.Rejection{Reason: scheme.StaleTimestamp, Detail: detail}
	}
	return model.Recovered{Rejection: r.ID, Arrival: a}, nil
}

// A RecoveryRequest asks for one source's rejections to be verified again.
type RecoveryRequest struct {
	model.RejectionFilter
	// ClockError is how far our clock may have been off, either way.
	ClockError time.Duration
	DryRun     bool
}

// An Outcome counts the results of a recovery.
type Outcome struct {
	Source   string
	Examined int
	// Recovered counts new events. Duplicates counts genuine requests for events that were already stored.
	Recovered  int
	Duplicates int
	// Refused counts the requests that still fail, and are still kept. Reasons counts them by their current reason.
	Refused int
	Reasons map[scheme.Reason]int
	DryRun  bool
}

// partBytes bounds the bodies that one commit of a recovery holds.
const partBytes = 1 << 20

// Recover stores the genuine requests through the normal duplicate check, oldest first, and calls admitted for each new
// event. It commits in parts. After an error, the counted requests are stored, and it is safe to run again.
func (k *Keeper) Recover(ctx context.Context, request RecoveryRequest, admitted func(*model.Arrival)) (Outcome, error) {
	outcome := Outcome{Source: request.Source, Reasons: map[scheme.Reason]int{}, DryRun: request.DryRun}
	source := k.sources()[request.Source]
	if source == nil {
		names := slices.Sorted(maps.Keys(k.sources()))
		return outcome, fmt.Errorf("source %q %w; the sources here are %v", request.Source, model.ErrNotFound, names)
	}
	var terms string
	if request.ClockError > 0 {
		terms = ", allowing for a clock error of " + yamlread.FormatDuration(request.ClockError)
	}
	recovery := k.events.NewRecovery(ctx, request.Source, terms, request.DryRun)
	if _, err := k.write(ctx, request.Source); err != nil {
		return outcome, err
	}
	ids, err := k.store.RejectionIDs(ctx, request.RejectionFilter)
	if err == nil && source.Scheme.OnlyHints() {
		err = k.recoverHints(ctx, source, ids, request, &outcome)
		return outcome, err
	}
	for total := len(ids); err == nil && len(ids) > 0; {
		progress.Report(ctx, int64(total-len(ids)), int64(total))
		var part []model.Recovered
		part, ids, err = k.nextPart(ctx, source, ids, request.ClockError, &outcome)
		if err != nil || len(part) == 0 {
			break
		}
		var results []model.DedupeResult
		results, err = recovery.Admit(ctx, part)
		for i, result := range results {
			if result == model.New && !request.DryRun {
				admitted(&part[i].Arrival)
			}
		}
	}
	outcome.Recovered, outcome.Duplicates = recovery.Totals()
	outcome.Examined = outcome.Recovered + outcome.Duplicates + outcome.Refused
	if err != nil {
		err = fmt.Errorf("stopped after recovering %d: %w", outcome.Recovered, err)
	}
	return outcome, err
}

// nextPart verifies rejections until it has enough genuine ones for a commit.
func (k *Keeper) nextPart(ctx context.Context, source *spec.Source, ids []int64, clockError time.Duration,
	outcome *Outcome) (part []model.Recovered, rest []int64, err error) {
	for size := 0; len(ids) > 0 && len(part) < model.RecoveryPart && size < partBytes; ids = ids[1:] {
		var genuine model.Recovered
		r, err := k.store.Rejection(ctx, ids[0])
		if err == nil {
			genuine, err = reverify(ctx, source, &r, clockError)
		}
		switch refusal, refused := errors.AsType[*scheme.Rejection](err); {
		case refused:
			outcome.Refused++
			outcome.Reasons[refusal.Reason]++
		case err == nil:
			part = append(part, genuine)
			size += len(genuine.Body)
		case !errors.Is(err, model.ErrNotFound):
			return nil, nil, err
		}
	}
	return part, ids, nil
}
