// Package httpclient calls the user's own services, and authenticates to them. Start at [Client].
package httpclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/spec"
)

// New returns a client that follows no redirect, because that would send a signed payment to any address.
func New() *http.Client { return NewWithTLS(nil) }

// NewWithTLS is New with other settings for TLS.
func NewWithTLS(config *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     config,
			ForceAttemptHTTP2:   true,
			DisableCompression:  true,
			MaxIdleConnsPerHost: 1024,
			// Node.js and Apache close an idle connection after five seconds. Closing first avoids a race with them.
			IdleConnTimeout:        4 * time.Second,
			TLSHandshakeTimeout:    10 * time.Second,
			MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// WithoutURL takes the URL out of a client's error, as it may hold a credential.
func WithoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}

// RetryAfter returns the wait that an answer asks for, or 0.
func RetryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if at, err := http.ParseTime(text); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(text, 10, 31) // 0 if malformed, the maximum if too large.
	return time.Duration(seconds) * time.Second
}

// An Event is a JSON payload in the layout of Standard Webhooks.
type Event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
}

// An Answer is the start of a response's body, and the wait that the response asks for.
type Answer struct {
	Body       []byte
	RetryAfter time.Duration
}

const maxAnswer = 64 << 10

// Post posts a payload as JSON. If the endpoint has keys, the request is signed as Standard Webhooks under that id.
// For a status other than 2xx, it returns both the answer and an error. No error holds the URL or a token.
func (p *Pool) Post(ctx context.Context, e spec.Endpoint, id string, payload any) (Answer, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return Answer{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(body))
	if err != nil {
		return Answer{}, errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Postern")
	if len(e.Keys) > 0 {
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		request.Header.Set("Webhook-Id", id)
		request.Header.Set("Webhook-Timestamp", timestamp)
		request.Header.Set("Webhook-Signature", e.Keys.Sign(id, timestamp, body))
	}
	response, err := p.Get(e).Do(request)
	if err != nil {
		return Answer{RetryAfter: TokenRetryAfter(err)}, err
	}
	defer response.Body.Close()
	a := Answer{RetryAfter: RetryAfter(response.Header)}
	a.Body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode/100 != 2 {
		text := withoutCredentials(response.Excerpt(a.Body, 1024), request.URL)
		err = fmt.Errorf("answered %d %s", response.StatusCode, strings.TrimSpace(text[:min(len(text), 160)]))
	}
	return a, err
}

// urlWord matches the parts of a URL that are long enough to be a token.
var urlWord = regexp.MustCompile(`[\w-]{8,}`)

// withoutCredentials cleans an error page, which may repeat the URL. For chat services, the URL is the credential.
func withoutCredentials(page string, u *url.URL) string {
	password, _ := u.User.Password()
	query, _ := url.QueryUnescape(u.RawQuery)
	secrets := []string{strings.TrimPrefix(u.Path, "/"), u.RawQuery, query, password}
	secrets = append(secrets, urlWord.FindAllString(u.Path+" "+query, -1)...)
	for _, secret := range secrets {
		// A shorter text would also match ordinary words.
		if len(secret) >= 6 {
			page = strings.ReplaceAll(page, secret, removed)
		}
	}
	return page
}
