package rejections

import (
	"bufio"
	"bytes"
	"context"
	"net/http"
	"net/textproto"
	"slices"
	"time"

	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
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
