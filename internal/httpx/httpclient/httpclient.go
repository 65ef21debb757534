// Package httpclient calls the user's own services.
package httpclient

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// New returns a client that follows no redirect, because that would send a signed payment to any address.
func New() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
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
