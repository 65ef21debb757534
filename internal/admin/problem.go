package admin

import (
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/lookups"
	"github.com/postern/postern/internal/model"
)

// This file turns errors into answers.

func badRequest(detail string) error {
	return &api.Problem{Status: http.StatusBadRequest, Detail: detail}
}

// badParam refuses the value of one parameter. The console shows the detail beside the field of that name.
func badParam(name, detail string) error {
	return &api.Problem{Status: http.StatusBadRequest, Param: name, Detail: detail}
}

// ProblemOf is the only place that maps errors to HTTP statuses.
func (*Server) ProblemOf(err error) api.Problem {
	status, retryAfter, param := http.StatusServiceUnavailable, 0, ""
	later, isLater := errors.AsType[*lookups.TryLater](err)
	known, isProblem := errors.AsType[*api.Problem](err)
	switch {
	case isProblem:
		status, param = known.Status, known.Param
	case isLater:
		retryAfter = max(int(math.Ceil(later.Wait.Seconds())), 1)
	case errors.As(err, new(model.Refusal)):
		status = http.StatusConflict
	case errors.As(err, new(model.Invalid)):
		status = http.StatusBadRequest
	case errors.Is(err, model.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, access.ErrUnknown):
		status = http.StatusUnauthorized
	case errors.Is(err, access.ErrApp):
		status = http.StatusForbidden
	case errors.Is(err, access.ErrGuessing):
		status = http.StatusTooManyRequests
	}
	return api.Problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: err.Error(),
		Param: param, RetryAfter: retryAfter,
	}
}

func (s *Server) writeProblem(w http.ResponseWriter, err error) {
	p := s.ProblemOf(err)
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		p.Detail += "; send Authorization: Bearer TOKEN"
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "6")
	}
	if p.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(p.RetryAfter))
	}
	setHeaders(w, "application/problem+json")
	w.Header().Del("Content-Disposition")
	w.WriteHeader(p.Status)
	_ = writeLine(w, p) // It fails only if the client is gone.
}
