package rejections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// Explained is a rejection together with the result of verifying it with the current keys.
type Explained struct {
	model.Rejection
	Header http.Header
	Body   []byte
	// Recoverable is set if it verifies now. Hint says why, or why not.
	Recoverable bool
	Hint        string
	// reason is why it is rejected now.
	reason scheme.Reason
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
		e.reason = refusal.Reason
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

// A Diagnosis says what a recovery would do now, and why the other requests would still be rejected.
type Diagnosis struct {
	Outcome
	// Findings has the commonest first.
	Findings []Finding
	// Unexplained counts the requests that are still rejected and are in no finding.
	Unexplained int
	// Unexamined counts the requests for which there was no time at all.
	Unexamined int
}

// A Finding counts the requests that are still rejected for one cause. Hint explains the newest, whose id is Latest.
type Finding struct {
	Hint   string
	Count  int
	Latest int64
}

// maxFindings keeps senders from filling a page, because a hint may repeat their text.
const maxFindings = 5

// Diagnose verifies one source's rejections with the current keys, for about the given time. It changes nothing.
// It takes each sender's requests in turn, so that a flood cannot hide the provider's.
func (k *Keeper) Diagnose(ctx context.Context, f model.RejectionFilter, within time.Duration) (d Diagnosis, err error) {
	source, err := k.source(f.Source)
	if err != nil {
		return d, err
	}
	ids, err := k.inTurn(ctx, f)
	if err != nil {
		return d, err
	}
	start := time.Now()
	trial := k.newRun(ctx, source, RecoveryRequest{DryRun: true}, nil)
	trial.stopAt = start.Add(within / 2)
	if err := trial.recover(ctx, ids); err != nil {
		return d, err
	}
	d = Diagnosis{Outcome: trial.outcome, Unexplained: len(trial.refused), Unexamined: trial.unexamined}
	d.Findings, err = k.findCauses(ctx, trial.refused, start.Add(within))
	for _, finding := range d.Findings {
		d.Unexplained -= finding.Count
	}
	return d, err
}

// inTurn returns the ids that match, in the order in which they would be kept under a flood.
func (k *Keeper) inTurn(ctx context.Context, f model.RejectionFilter) ([]int64, error) {
	matching, err := k.store.RejectionIDs(ctx, f)
	if err != nil {
		return nil, err
	}
	slices.Sort(matching)
	all, err := k.store.RejectionSizes(ctx, f.Source)
	all = slices.DeleteFunc(all, func(r model.Rejection) bool {
		_, matches := slices.BinarySearch(matching, r.ID)
		return !matches
	})
	var ids []int64
	for _, i := range fairOrder(all) {
		ids = append(ids, all[i].ID)
	}
	return ids, err
}

// findCauses explains at least one request, however late it is.
func (k *Keeper) findCauses(ctx context.Context, ids []int64, stopAt time.Time) (findings []Finding, err error) {
	places := map[string]int{}
	for n, id := range ids {
		if n > 0 && time.Now().After(stopAt) {
			break
		}
		e, err := k.Explain(ctx, id)
		if errors.Is(err, model.ErrNotFound) || err == nil && e.Recoverable {
			continue
		}
		if err != nil {
			return nil, err
		}
		i, known := places[e.cause()]
		if !known {
			i, places[e.cause()] = len(findings), len(findings)
			findings = append(findings, Finding{})
		}
		findings[i].Count++
		if id > findings[i].Latest {
			findings[i].Latest, findings[i].Hint = id, e.Hint
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return b.Count - a.Count })
	return findings[:min(len(findings), maxFindings)], nil
}

// cause is the hint, without the figures that differ among requests that are too old or too new.
func (e *Explained) cause() string {
	if i := strings.IndexAny(e.Hint, "0123456789"); i >= 0 && (e.reason == scheme.StaleTimestamp || e.reason == scheme.FutureTimestamp) {
		return string(e.reason) + e.Hint[:i]
	}
	return e.Hint
}
