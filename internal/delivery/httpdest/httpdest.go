// Package httpdest delivers events by HTTP POST, signed as Standard Webhooks.
package httpdest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/sqlstore"
)

const (
	// The status decides an attempt. The rest of the answer gets this long and
	// this many bytes, for the record and to keep the connection.
	answerTime  = time.Second
	answerBytes = 16 << 10

	// idleTimeout is below the five seconds after which Node.js and Apache
	// close a connection, so that no attempt is lost to that race.
	idleTimeout = 4 * time.Second
)

// NewClient returns the client that all senders share.
func NewClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			ForceAttemptHTTP2:      true,
			DisableCompression:     true,
			MaxIdleConnsPerHost:    1024,
			IdleConnTimeout:        idleTimeout,
			TLSHandshakeTimeout:    10 * time.Second,
			MaxResponseHeaderBytes: 64 << 10,
		},
		// Following one would hand a signed payment to whatever it names.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// A Sender posts to one URL.
type Sender struct {
	client      *http.Client
	url         string
	key         []byte
	cloudEvents bool
}

// New returns the sender for a destination.
func New(client *http.Client, d config.Destination) *Sender {
	return &Sender{client: client, url: d.URL, key: []byte(d.SigningKey.Reveal()), cloudEvents: d.CloudEvents}
}

// Send succeeds only on a 2xx answer.
func (s *Sender) Send(ctx context.Context, d *inbox.Delivery) delivery.Result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := s.request(ctx, d)
	if err != nil {
		return delivery.Result{Err: err}
	}
	response, err := s.client.Do(request)
	if err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // The URL may hold a credential.
		}
		return delivery.Result{Err: err}
	}
	defer response.Body.Close()

	result := delivery.Result{HTTPStatus: response.StatusCode}
	if response.ContentLength != 0 {
		defer time.AfterFunc(answerTime, cancel).Stop()
		answer, _ := io.ReadAll(io.LimitReader(response.Body, answerBytes))
		result.Response = string(answer[:min(len(answer), sqlstore.MaxResponse)])
	}
	switch status := response.StatusCode; status / 100 {
	case 2:
		return result
	case 3:
		result.Err = fmt.Errorf("answered %d; redirects are not followed, so set url to the final address", status)
	default:
		result.Err = fmt.Errorf("answered %d", status)
		result.Refused = status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
	}
	result.RetryAfter = retryAfter(response.Header.Get("Retry-After"))
	return result
}

func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(header, 10, 31) // 0 if malformed, the maximum if too large.
	return time.Duration(seconds) * time.Second
}

func (s *Sender) request(ctx context.Context, d *inbox.Delivery) (*http.Request, error) {
	traceparent := fmt.Sprintf("00-%s-%016x-01", d.TraceID, rand.Uint64()|1)
	body, contentType := d.Body, d.ContentType
	if s.cloudEvents {
		var err error
		if body, err = cloudEvent(d, traceparent); err != nil {
			return nil, err
		}
		contentType = cloudEventsType
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the destination's url is not valid")
	}

	header := make(http.Header, 14+len(d.Header))
	request.Header = header
	set := func(name, value string) {
		if value != "" {
			header[name] = []string{headerValue(value)}
		}
	}
	for name := range d.Header {
		set(name, d.Header.Get(name))
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	set("User-Agent", "Postern")
	set("Content-Type", contentType)
	set("Webhook-Id", d.ID)
	set("Webhook-Timestamp", timestamp)
	set("Webhook-Signature", s.sign(d.ID, timestamp, body))
	set("Traceparent", traceparent)
	set("Postern-Source", d.Source)
	set("Postern-Event-Type", d.Type)
	set("Postern-Attempt", strconv.Itoa(d.Attempt))
	set("Postern-Object", d.Object)
	set("Postern-Status", d.Status)
	if d.Sequence > 0 {
		set("Postern-Sequence", strconv.FormatInt(d.Sequence, 10))
	}
	if d.Stale {
		set("Postern-Stale", "true")
	}
	return request, nil
}

func (s *Sender) sign(id, timestamp string, body []byte) string {
	if len(s.key) == 0 {
		return ""
	}
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// headerValue percent-encodes what is not printable ASCII. A line break in an
// event's type must neither add a header nor make the event undeliverable.
func headerValue(text string) string {
	unsafe := func(r rune) bool { return r < ' ' || r > '~' }
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out []byte
	for _, b := range []byte(text) {
		if unsafe(rune(b)) {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}
