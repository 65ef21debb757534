package admin

import (
	"errors"
	"net/http"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
)

// A Problem is an error as the API reports it, after RFC 9457.
type Problem struct {
	// Type is always about:blank, as the status says what kind it is.
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

func badRequest(detail string) error { return &Problem{Status: http.StatusBadRequest, Detail: detail} }

// ProblemOf is the one map from errors to statuses.
func ProblemOf(err error) Problem {
	p := Problem{Type: "about:blank", Status: http.StatusServiceUnavailable, Detail: err.Error()}
	known, isProblem := errors.AsType[*Problem](err)
	_, refused := errors.AsType[model.Refusal](err)
	_, invalid := errors.AsType[keys.Invalid](err)
	switch {
	case isProblem:
		p.Status = known.Status
	case refused:
		p.Status = http.StatusConflict
	case invalid:
		p.Status = http.StatusBadRequest
	case errors.Is(err, model.ErrNotFound):
		p.Status = http.StatusNotFound
	case errors.Is(err, access.ErrUnknown):
		p.Status = http.StatusUnauthorized
	case errors.Is(err, access.ErrGuessing):
		p.Status = http.StatusTooManyRequests
	}
	p.Title = http.StatusText(p.Status)
	return p
}

func writeProblem(w http.ResponseWriter, err error) {
	p := ProblemOf(err)
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		p.Detail += "; send Authorization: Bearer TOKEN"
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "6")
	}
	setHeaders(w, "application/problem+json")
	w.Header().Del("Content-Disposition")
	w.WriteHeader(p.Status)
	_ = writeLine(w, p) // The client is gone.
}
