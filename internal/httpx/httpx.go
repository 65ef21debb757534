// Package httpx turns an HTTP request into the request that a scheme verifies, and an error into an HTTP answer.
// The packages below it hold the rest of Postern's HTTP code: body limits, the server and the client.
package httpx

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/scheme"
)

// ReadRequest reads a request's body, inflates it if it is compressed, and enforces the size limit.
func ReadRequest(r *http.Request, hold *body.Hold, limit int) (scheme.Request, error) {
	request := scheme.Request{Method: r.Method, URL: ArrivedAt(r.Host, r.URL.RequestURI()), Header: r.Header}
	sent, err := hold.Read(r, limit)
	if err == nil {
		request.Body, request.Compressed, err = hold.Inflate(r.Header, sent, limit)
	}
	// The time is taken after the body has arrived, so that sending it slowly cannot stretch the time window.
	request.At = time.Now()
	switch {
	case errors.Is(err, body.ErrTooLarge):
		size := humanize.IBytes(uint64(limit))
		detail := "the body is over the limit of " + size + "; raise max_body if it is genuine"
		err = &scheme.Rejection{Reason: scheme.TooLarge, Detail: detail}
	case errors.Is(err, body.ErrCorrupt):
		err = &scheme.Rejection{Reason: scheme.MalformedBody, Detail: err.Error()}
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("the sender hung up: %w", err)
	}
	return request, err
}

// ArrivedAt returns the URL that a signature is checked against when no public URL is configured. It is always https,
// because providers call only HTTPS, even if a proxy forwards the request as HTTP.
func ArrivedAt(host, target string) string { return "https://" + host + target }

// Status returns the HTTP status for a request that failed with err. An unknown error is our own failure and gets a
// 503, because several providers never retry a 4xx.
func Status(err error) int {
	rejection, ok := errors.AsType[*scheme.Rejection](err)
	switch {
	case errors.Is(err, body.ErrEncoding):
		return http.StatusUnsupportedMediaType
	case !ok:
		return http.StatusServiceUnavailable
	case rejection.Reason == scheme.TooLarge:
		return http.StatusRequestEntityTooLarge
	case rejection.Reason == scheme.IPDenied:
		return http.StatusForbidden
	default:
		return http.StatusUnauthorized
	}
}

// Refuse answers with the status and nothing more, so that a sender cannot tell authentication failures apart.
func Refuse(w http.ResponseWriter, status int, cause error) {
	if errors.Is(cause, body.ErrBusy) {
		// Otherwise net/http would first wait for the rest of the body.
		w.Header().Set("Connection", "close")
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, strings.ToLower(http.StatusText(status)))
}
