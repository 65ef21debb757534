package admin

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/rejections"
)

// Rejections is a part of a list of them, newest first.
type Rejections struct {
	Rejections []model.Rejection `json:"rejections"`
	More
}

func (q query) rejectionFilter() model.RejectionFilter {
	return model.RejectionFilter{
		ID: q.number("id"), Source: q.Get("source"), Reason: q.Get("reason"), Sender: q.Get("remote_addr"), Text: q.Get("q"),
		Since: q.time("since"), Until: q.time("until"),
	}
}

func (a *API) listRejections(ctx context.Context, q query) (page Rejections, err error) {
	page.Rejections, page.More, err = paged(q, func(r model.Rejection) int64 { return r.ID }, func(cursor int64, limit int) ([]model.Rejection, error) {
		return a.parts.Store.Rejections.Rejections(ctx, q.rejectionFilter(), cursor, limit)
	})
	if err == nil && len(page.Rejections) == 0 && q.Has("source") {
		err = a.checkSource(q.Get("source"))
	}
	return page, err
}

// Causes is the list of them, the most recent first.
type Causes struct {
	Causes []model.RejectionGroup `json:"causes"`
}

func (a *API) listCauses(ctx context.Context, _ query) (Causes, error) {
	causes, err := a.parts.Store.Rejections.RejectionGroups(ctx)
	return Causes{append([]model.RejectionGroup{}, causes...)}, err
}

// A Rejection is one with its request and an explanation.
type Rejection struct {
	rejections.Explained
	// Text is the body, if that is valid UTF-8. body_b64 always has it.
	Text *string `json:"body,omitempty"`
}

func (a *API) showRejection(ctx context.Context, q query) (Rejection, error) {
	id, err := strconv.ParseInt(q.path("id"), 10, 64)
	if err != nil {
		return Rejection{}, badRequest("a rejection's id is the number that the list shows")
	}
	explained, err := a.parts.Rejections.Explain(ctx, id)
	return Rejection{explained, asText(explained.Body)}, err
}

// maxClockError is as far as a clock set to the wrong zone, or day, is off.
const maxClockError = 25 * time.Hour

func (a *API) recoverRejections(ctx context.Context, q query) (rejections.Outcome, error) {
	request := rejections.RecoveryRequest{RejectionFilter: q.rejectionFilter(), ClockError: q.duration("clock_error"), DryRun: q.flag("dry_run")}
	if request.ClockError > maxClockError {
		return rejections.Outcome{}, badRequest("clock_error must be at most 25h")
	}
	outcome, err := a.parts.Rejections.Recover(ctx, request, a.parts.Meter.Recovered)
	if err == nil && request.ID != 0 && outcome.Examined == 0 {
		err = fmt.Errorf("rejection %d of that source: %w", request.ID, model.ErrNotFound)
	}
	if !request.DryRun && outcome.Examined > 0 {
		a.parts.Log.Info("rejections judged again", "source", request.Source, "recovered", outcome.Recovered, "duplicates", outcome.Duplicates, "refused", outcome.Refused)
	}
	return outcome, err
}
