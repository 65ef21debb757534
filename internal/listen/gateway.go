package listen

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/spec"
)

// pullPath matches the path of a pull destination, perhaps behind a proxy's prefix, and perhaps with an operation.
var pullPath = regexp.MustCompile(`^(.*/pull/[^/]+/[^/]+)(/lease)?/?$`)

// ParseURL reads the URL of a pull destination. Its errors do not repeat the text, which may hold a token by mistake.
func ParseURL(text string) (*url.URL, error) {
	const example = "as in https://pay.example/pull/shop/laptop"
	u := spec.ParseHTTPURL(strings.TrimSpace(text))
	switch {
	case u == nil:
		return nil, errors.New("must start with https:// or http://, " + example)
	case u.User != nil || u.RawQuery != "":
		return nil, errors.New("takes no login and no query; put the token in POSTERN_PULL_TOKEN")
	}
	match := pullPath.FindStringSubmatch(u.Path)
	if match == nil {
		return nil, errors.New("must end with /pull/SOURCE/NAME, " + example)
	}
	u.Path, u.RawPath, u.Fragment = match[1], "", ""
	return u, nil
}

// A permanentError is one that trying again will not cure.
type permanentError struct{ error }

var (
	errToken = errors.New("the gateway answered 401: POSTERN_PULL_TOKEN is wrong, or the URL names no pull destination; " +
		"the gateway's log says which")
	errStranger = permanentError{errors.New("the answer is not Postern's; give the gateway's public address")}
)

// A busyError is an answer that asks the caller to come back later.
type busyError struct {
	error
	retryAfter time.Duration
}

// maxAnswer has room for the largest body in base64.
const maxAnswer = 128 << 20

// call posts to one of the destination's operations.
func call[T api.Leased | api.Settled](ctx context.Context, l *Listener, operation string, body []byte) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.URL.String()+"/"+operation, bytes.NewReader(body))
	if err != nil {
		return result, permanentError{err}
	}
	request.Header.Set("Authorization", "Bearer "+l.Token.Reveal())
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Postern")
	response, err := l.Client.Do(request)
	if err != nil {
		return result, explain(httpclient.WithoutURL(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
		return result, err
	case response.StatusCode != http.StatusOK:
		return result, refusal(response, answer)
	case json.Unmarshal(answer, &result) != nil:
		return result, errStranger
	}
	return result, nil
}

func explain(err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return permanentError{fmt.Errorf("%w; if a private CA has issued it, name that with --ca-file", err)}
	}
	if _, wrongName := errors.AsType[x509.HostnameError](err); wrongName || errors.Is(err, http.ErrSchemeMismatch) {
		return permanentError{err}
	}
	return err
}

func refusal(response *http.Response, answer []byte) error {
	var problem api.Problem
	_ = json.Unmarshal(answer, &problem) // A proxy's answer leaves it empty.
	status := response.StatusCode
	err := errors.New(strings.TrimSuffix(fmt.Sprintf("the gateway answered %d: %s", status, problem.Detail), ": "))
	switch {
	case status == http.StatusUnauthorized:
		return errToken
	case status == http.StatusNotFound && problem.Detail != "":
		return permanentError{err}
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return permanentError{fmt.Errorf("%w; give the public address, and check that the gateway has a destination with pull", err)}
	case status/100 == 3:
		return permanentError{fmt.Errorf("%w; redirects are not followed, so give the final address", err)}
	case status/100 == 5, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return busyError{err, httpclient.RetryAfter(response.Header)}
	}
	return permanentError{err}
}
