package admin

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/rejections"
)

func rejectionOf(r model.Rejection) api.RejectionSummary {
	return api.RejectionSummary{
		ID: r.ID, Source: r.Source, ReceivedAt: r.ReceivedAt, Sender: r.Sender, Reason: r.Reason, Detail: r.Detail,
		TraceID: r.TraceID, URL: r.URL, BodyBytes: r.BodyBytes,
	}
}

func (q query) rejectionFilter() model.RejectionFilter {
	return model.RejectionFilter{
		ID: q.number("id"), Source: q.Get("source"), Reason: q.Get("reason"), Sender: q.Get("remote_addr"),
		Text: q.Get("q"), Since: q.time("since"), Until: q.time("until"),
	}
}

func (s *Server) listRejections(ctx context.Context, q query) (api.Rejections, error) {
	rows, err := s.store.Rejections.Rejections(ctx, q.rejectionFilter(), q.number("cursor"), q.rowsToRead())
	if err == nil && len(rows) == 0 && q.Has("source") {
		err = s.checkSource(q.Get("source"))
	}
	rows, more := cutPage(q, rows, func(r model.Rejection) int64 { return r.ID })
	return api.Rejections{Rejections: listOf(rows, rejectionOf), More: more}, err
}

func (s *Server) listCauses(ctx context.Context, _ query) (api.Causes, error) {
	groups, err := s.store.Rejections.RejectionGroups(ctx)
	return api.Causes{Causes: listOf(groups, func(g model.RejectionGroup) api.Cause { return api.Cause(g) })}, err
}

func (s *Server) showRejection(ctx context.Context, q query) (api.Rejection, error) {
	id, err := strconv.ParseInt(q.path("id"), 10, 64)
	if err != nil {
		return api.Rejection{}, badRequest("a rejection's id is the number that the list shows")
	}
	r, err := s.parts.Rejections.Explain(ctx, id)
	return api.Rejection{
		RejectionSummary: rejectionOf(r.Rejection), Header: r.Header, Body: r.Body, Text: asText(r.Body),
		Recoverable: r.Recoverable, Hint: r.Hint,
	}, err
}

// maxClockError covers a clock that is set to the wrong time zone or the wrong day.
const maxClockError = 25 * time.Hour

func (s *Server) recoverRejections(ctx context.Context, q query) (api.Outcome, error) {
	request := rejections.RecoveryRequest{
		RejectionFilter: q.rejectionFilter(), ClockError: q.duration("clock_error"), DryRun: q.flag("dry_run"),
	}
	if request.ClockError > maxClockError {
		return api.Outcome{}, badRequest("clock_error must be at most 25h")
	}
	outcome, err := s.parts.Rejections.Recover(ctx, request, s.parts.Meter.Recovered)
	if err == nil && request.ID != 0 && outcome.Examined == 0 {
		err = fmt.Errorf("rejection %d of that source: %w", request.ID, model.ErrNotFound)
	}
	if !request.DryRun && outcome.Recovered+outcome.Duplicates > 0 {
		s.parts.Meter.RecoveryEnded(request.Source)
	}
	if !request.DryRun && outcome.Examined > 0 {
		s.parts.Log.Info("rejections verified again", "source", request.Source,
			"recovered", outcome.Recovered, "duplicates", outcome.Duplicates, "refused", outcome.Refused)
	}
	return api.Outcome(outcome), err
}
