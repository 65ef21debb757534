package scheme

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/postern/postern/internal/body"
)

// ReadRequest takes a request from net/http, with its body inflated and within
// the limit.
func ReadRequest(r *http.Request, hold *body.Hold, limit int) (Request, error) {
	request := Request{Method: r.Method, URL: ArrivedAt(r.Host, r.URL.RequestURI()), Header: r.Header}
	sent, err := hold.Read(r, limit)
	if err == nil {
		request.Body, request.Compressed, err = hold.Inflate(r.Header, sent, limit)
	}
	// Taken after the body, so that trickling it cannot stretch the window.
	request.At = time.Now()
	switch {
	case errors.Is(err, body.ErrTooLarge):
		err = reject(TooLarge, "the body is over the limit of %s; raise max_body if it is genuine", humanize.IBytes(uint64(limit)))
	case errors.Is(err, body.ErrCorrupt):
		err = reject(MalformedBody, "%v", err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("the sender hung up: %w", err)
	}
	return request, err
}

// ArrivedAt returns the URL that a request is taken to be signed for when no
// public URL is configured. Providers call only HTTPS, whatever a proxy makes of it.
func ArrivedAt(host, target string) string { return "https://" + host + target }

// HTTPStatus is the one map from errors to answers. What it does not know is a
// failure of ours, and so a 503: several providers never retry a 4xx.
func HTTPStatus(err error) int {
	rejection, ok := errors.AsType[*Rejection](err)
	switch {
	case errors.Is(err, body.ErrEncoding):
		return http.StatusUnsupportedMediaType
	case !ok:
		return http.StatusServiceUnavailable
	case rejection.Reason == TooLarge:
		return http.StatusRequestEntityTooLarge
	case rejection.Reason == IPDenied:
		return http.StatusForbidden
	default:
		return http.StatusUnauthorized
	}
}

// Refuse answers with nothing but the status, so that a sender cannot tell one
// failure of authentication from another.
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

// ClaimedID returns what a request calls itself in its headers, if anything.
// It is unverified, and only for the log.
func (s *Scheme) ClaimedID(header http.Header) string {
	for _, f := range s.fields.eventID {
		if name := f.paths[0].header; name.set() {
			return name.first(header)
		}
	}
	return s.unsigned.identity.first(header)
}
