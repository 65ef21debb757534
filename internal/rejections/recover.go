package rejections

import (
	"bufio"
	"bytes"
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
	"github.com/postern/postern/internal/yamlread"
)

// requestOf returns a rejection as it arrived.
func requestOf(r *model.Rejection) (scheme.Request, error) {
	header, err := textproto.NewReader(bufio.NewReader(bytes.NewReader(slices.Concat(r.Header, []byte("\r\n"))))).ReadMIMEHeader()
	request := scheme.Request{Method: http.MethodPost, URL: r.URL, Header: http.Header(header), At: r.ReceivedAt}
	if err == nil {
		request.Body, request.Compressed, err = body.NewBudget(2*scheme.LargestBody).Hold(nil).Inflate(request.Header, r.Body, r.BodyBytes)
	}
	if err != nil {
		return request, &scheme.Rejection{Reason: scheme.MalformedBody, Detail: "what was kept of it cannot be read"}
	}
	return request, nil
}

// An Explained rejection is one with what today's keys make of it.
type Explained struct {
	model.Rejection
	Header http.Header `json:"headers"`
	Body   []byte      `json:"body_b64"`
	// Recoverable is set if it verifies now. Hint says why, or why not.
	Recoverable bool   `json:"recoverable"`
	Hint        string `json:"hint"`
}

// Explain returns one rejection, whole.
func (k *Keeper) Explain(ctx context.Context, id int64) (Explained, error) {
	r, err := k.store.Rejection(ctx, id)
	if err != nil {
		return Explained{}, err
	}
	request, err := requestOf(&r)
	e := Explained{Rejection: r, Header: request.Header, Body: request.Body, Hint: "this node's configuration does not have its source"}
	source := k.sources()[r.Source]
	if source == nil {
		return e, nil
	}
	var admitted model.Recovered
	if err == nil {
		admitted, err = judge(ctx, source, &r, 0)
	}
	switch refusal, refused := errors.AsType[*scheme.Rejection](err); {
	case err == nil:
		e.Recoverable, e.Hint = true, fmt.Sprintf("it is genuine: key %q verifies it now, so it can be recovered", admitted.KeyID)
	case !refused:
		return e, err
	default:
		if e.Hint = k.Why(ctx, r.Source, request); e.Hint == "" {
			e.Hint = refusal.Detail
		}
	}
	return e, nil
}

// Why explains why today's keys refuse a request, or returns "" if they do not.
// It is slow.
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
	return sources[name].Verifier.InHindsight(time.Now(), 0).Explain(ctx, r, others)
}

// judge verifies with today's keys, and the window as of the request's arrival.
func judge(ctx context.Context, source *ingress.Source, r *model.Rejection, clockError time.Duration) (model.Recovered, error) {
	request, err := requestOf(r)
	if err != nil {
		return model.Recovered{}, err
	}
	now := time.Now()
	proof, err := source.Verifier.InHindsight(now, clockError).Verify(ctx, request)
	if err != nil {
		return model.Recovered{}, err
	}
	a := source.Arrival(new(proof.Event()), request.Body, proof.KeyID, r.ReceivedAt, r.TraceID)
	if !a.FingerprintUntil.IsZero() && a.FingerprintUntil.Before(now.Add(time.Minute)) {
		return model.Recovered{}, &scheme.Rejection{Reason: scheme.StaleTimestamp, Detail: "it was signed so long ago that a replay of it would not be recognised"}
	}
	return model.Recovered{Rejection: r.ID, Arrival: a}, nil
}

// A Plea asks for one source's rejections to be judged again.
type Plea struct {
	model.RejectionFilter
	// ClockError is how far our clock may have been off, either way.
	ClockError time.Duration
	DryRun     bool
}

// An Outcome counts what became of them.
type Outcome struct {
	Source   string `json:"source"`
	Examined int    `json:"examined"`
	// Recovered are new events, and Duplicates genuine requests for known ones.
	Recovered  int `json:"recovered"`
	Duplicates int `json:"duplicates"`
	// Refused are still kept. Reasons counts them by today's reason.
	Refused int                   `json:"refused"`
	Reasons map[scheme.Reason]int `json:"reasons"`
	DryRun  bool                  `json:"dry_run,omitempty"`
}

// partBytes bounds the bodies that one commit of a recovery holds.
const partBytes = 1 << 20

// Recover admits the genuine ones through the normal duplicate check, oldest
// first, and tells admitted of each new event. It commits in parts: after an
// error, those counted are stored, and it can be run again.
func (k *Keeper) Recover(ctx context.Context, plea Plea, admitted func(*model.Arrival)) (Outcome, error) {
	outcome := Outcome{Source: plea.Source, Reasons: map[scheme.Reason]int{}, DryRun: plea.DryRun}
	source := k.sources()[plea.Source]
	if source == nil {
		return outcome, fmt.Errorf("source %q %w; the sources here are %v", plea.Source, model.ErrNotFound, slices.Sorted(maps.Keys(k.sources())))
	}
	var terms string
	if plea.ClockError > 0 {
		terms = ", allowing for a clock error of " + yamlread.FormatDuration(plea.ClockError)
	}
	recovery := k.store.NewRecovery(ctx, plea.Source, terms, plea.DryRun)
	if _, err := k.write(ctx, plea.Source); err != nil {
		return outcome, err
	}
	ids, err := k.store.RejectionIDs(ctx, plea.RejectionFilter)
	for total := len(ids); err == nil && len(ids) > 0; {
		progress.Report(ctx, int64(total-len(ids)), int64(total))
		var part []model.Recovered
		if part, ids, err = k.nextPart(ctx, source, ids, plea.ClockError, &outcome); err != nil || len(part) == 0 {
			break
		}
		var novelties []model.DedupeResult
		novelties, err = recovery.Admit(ctx, part)
		for i, novelty := range novelties {
			if novelty == model.New && !plea.DryRun {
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

// nextPart judges until it has enough genuine requests for a commit.
func (k *Keeper) nextPart(ctx context.Context, source *ingress.Source, ids []int64, clockError time.Duration, outcome *Outcome) (part []model.Recovered, rest []int64, err error) {
	for size := 0; len(ids) > 0 && len(part) < model.RecoveryPart && size < partBytes; ids = ids[1:] {
		var genuine model.Recovered
		r, err := k.store.Rejection(ctx, ids[0])
		if err == nil {
			genuine, err = judge(ctx, source, &r, clockError)
		}
		switch refusal, refused := errors.AsType[*scheme.Rejection](err); {
		case refused:
			outcome.Refused++
			outcome.Reasons[refusal.Reason]++
		case err == nil:
			part, size = append(part, genuine), size+len(genuine.Body)
		case !errors.Is(err, model.ErrNotFound):
			return nil, nil, err
		}
	}
	return part, ids, nil
}
