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
	rows, more := cutPage(q, rows, func(r model.Rejection) int64 { return r.ID })
	return api.Rejections{Rejections: listOf(rows, rejectionOf), More: more}, err
}

// longestExamination ends before the clients and proxies that commonly wait a minute.
const longestExamination = 45 * time.Second

func (s *Server) listCauses(ctx context.Context, q query) (api.Causes, error) {
	if q.duration("examine") > longestExamination {
		return api.Causes{}, badParam("examine", "examine must be at most 45s")
	}
	filter, stopAt := q.rejectionFilter(), time.Now().Add(q.duration("examine"))
	groups, err := s.store.Rejections.RejectionGroups(ctx, filter)
	causes := listOf(groups, func(g model.RejectionGroup) api.Cause {
		return api.Cause{
			Source: g.Source, Reason: g.Reason, Count: g.Count, Senders: g.Senders, First: g.First, Last: g.Last, Latest: g.Latest,
		}
	})
	for i, cause := range causes {
		if err == nil && q.Has("examine") && s.parts.Sources()[cause.Source] != nil {
			filter.Source, filter.Reason = cause.Source, cause.Reason
			causes[i].Diagnosis, err = s.diagnose(ctx, filter, time.Until(stopAt)/time.Duration(len(causes)-i))
		}
	}
	return api.Causes{Causes: causes}, err
}

func (s *Server) diagnose(ctx context.Context, f model.RejectionFilter, within time.Duration) (*api.Diagnosis, error) {
	d, err := s.parts.Rejections.Diagnose(ctx, f, within)
	return &api.Diagnosis{
		Recoverable: d.Recovered, Known: d.Duplicates, Unexplained: d.Unexplained, Unexamined: d.Unexamined,
		Findings: listOf(d.Findings, func(f rejections.Finding) api.Finding { return api.Finding(f) }),
	}, err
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

func (s *Server) recoverRejections(ctx context.Context, q query) (api.Outcome, error) {
	request := rejections.RecoveryRequest{
		RejectionFilter: q.rejectionFilter(), ClockError: q.duration("clock_error"), DryRun: q.flag("dry_run"),
		IfMatch: q.Get("if_match"),
	}
	if request.ClockError > model.MaxClockError {
		return api.Outcome{}, badParam("clock_error", "clock_error must be at most 25h")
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
