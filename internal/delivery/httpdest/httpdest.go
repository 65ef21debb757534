// Package httpdest delivers events by HTTP POST, signed as Standard Webhooks.
package httpdest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/envelope"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// Only the status decides an attempt. The body is read, within these limits, to record it and to reuse the connection.
const (
	answerTime  = time.Second
	answerBytes = 16 << 10
)

// A Sender posts to one destination's URL.
type Sender struct {
	Client      *httpclient.Client
	Destination *spec.Destination
}

// Send succeeds only on a 2xx answer.
func (s Sender) Send(ctx context.Context, l *model.Lease) delivery.Result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := s.Request(ctx, l)
	if err != nil {
		return delivery.Result{Err: err}
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return delivery.Result{Err: err, Preparing: httpclient.IsTokenFailure(err), RetryAfter: httpclient.TokenRetryAfter(err)}
	}
	defer response.Body.Close()

	result := delivery.Result{HTTPStatus: response.StatusCode}
	if response.ContentLength != 0 {
		defer time.AfterFunc(answerTime, cancel).Stop()
		answer, _ := io.ReadAll(io.LimitReader(response.Body, answerBytes))
		result.Response = response.Excerpt(answer, model.MaxResponse)
	}
	switch status := response.StatusCode; status / 100 {
	case 2:
		return result
	case 3:
		result.Err = fmt.Errorf("answered %d; redirects are not followed, so set url to the final address", status)
	default:
		result.Err = fmt.Errorf("answered %d", status)
		result.Gone = status == http.StatusGone
		result.Refused = status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
	}
	result.RetryAfter = httpclient.RetryAfter(response.Header)
	return result
}

// Request returns the signed request of an attempt that starts now. The client adds the destination's credentials.
func (s Sender) Request(ctx context.Context, l *model.Lease) (*http.Request, error) {
	message, err := envelope.Wrap(s.Destination, l)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Destination.URL, bytes.NewReader(message.Body))
	if err != nil {
		return nil, errors.New("the destination's url is not valid")
	}
	request.Header = make(http.Header, len(message.Headers)+1)
	for _, h := range message.Headers {
		request.Header.Set(h.Name, h.Value)
	}
	request.Header.Set("User-Agent", "Postern")
	return request, nil
}
