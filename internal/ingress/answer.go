package ingress

import (
	"errors"
	"io"
	"net/http"

	"github.com/postern/postern/internal/httpx"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/telemetry"
)

var (
	errMethod  = errors.New("the method is not POST")
	errAddress = &scheme.Rejection{
		Reason: scheme.IPDenied, Detail: "the address is not in allow_ips; behind a proxy, set trusted_proxies",
	}
)

func acknowledge(w http.ResponseWriter, answer *scheme.Answer, report *telemetry.Request) {
	report.HTTPStatus = http.StatusOK
	switch {
	case answer != nil:
		report.HTTPStatus = answer.Status
		w.Header().Set("Content-Type", answer.ContentType)
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Body)
	case report.Result == telemetry.Verified, report.Result == telemetry.TestNotice:
		answerText(w, http.StatusOK, "ok")
	default:
		answerText(w, http.StatusOK, "duplicate")
	}
}

// refuse gives the sender only a status. The exact reason goes into the report.
func refuse(w http.ResponseWriter, err error, report *telemetry.Request) {
	report.Result, report.Detail, report.HTTPStatus = telemetry.Rejected, err.Error(), httpx.Status(err)
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		report.Reason, report.Detail = rejection.Reason, rejection.Detail
	}
	if errors.Is(err, errMethod) {
		report.HTTPStatus = http.StatusMethodNotAllowed
		w.Header().Set("Allow", http.MethodPost)
	}
	if report.HTTPStatus == http.StatusServiceUnavailable {
		report.Result = telemetry.Failed
	}
	httpx.Refuse(w, report.HTTPStatus, err)
}

func answerText(w http.ResponseWriter, status int, text string) {
	w.Header()["Content-Type"] = []string{"text/plain; charset=utf-8"}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // The sender may be gone, and will try again.
}
