// Package client calls the admin API, for the commands and the console. Start at [Call].
package client

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strconv"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/keyring"
)

// A Client calls the API of a running gateway. An error that the gateway reports is an [*api.Problem].
type Client struct {
	// Address is a host and port.
	Address string
	// Pinned, unless it is nil, is the one certificate that Address may show. It need not name Address, nor have a known CA.
	Pinned *x509.Certificate
	// Server, unless it is nil, is a result of [ParseServer], and replaces Address. Roots is nil for the system's CAs.
	Server *url.URL
	Roots  *x509.CertPool
	Token  keyring.Secret
	// Timeout is how long Server may stay silent. Zero means a limit that suits the request. Address has no limit by default.
	Timeout time.Duration
	// Progress, unless it is nil, is told how much of a long operation is done.
	Progress func(percent int)
	// Local, unless it is nil, serves the requests in this process. Address and Token are then not needed.
	Local http.HandlerFunc
}

// Call makes one request to a path below [api.Prefix], and decodes the answer. Key is nil unless a key is being added.
func Call[T any](ctx context.Context, c Client, method, path string, params url.Values, key *api.NewKey) (T, error) {
	response, err := c.Open(ctx, method, path, params, key)
	if err != nil {
		return *new(T), err
	}
	defer response.Body.Close()
	return decode[T](c, response)
}

// RegisterOrder says what an order expects to be paid.
func (c Client) RegisterOrder(ctx context.Context, id string, params url.Values, order api.NewOrder) (api.Order, error) {
	body, _ := json.Marshal(order) //nolint:errchkjson // Strings always encode.
	response, err := c.open(ctx, http.MethodPut, "orders/"+api.Segment(id), params, body)
	if err != nil {
		return api.Order{}, err
	}
	defer response.Body.Close()
	return decode[api.Order](c, response)
}

func decode[T any](c Client, response *http.Response) (result T, err error) {
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
		return result, fmt.Errorf("read the answer from %s: %w", c.name(), err)
	}
	return result, nil
}

// Open is like [Call], but the caller reads and closes the answer.
func (c Client) Open(
	ctx context.Context, method, path string, params url.Values, key *api.NewKey,
) (*http.Response, error) {
	var body []byte
	if key != nil {
		body, _ = json.Marshal(key) //nolint:gosec,errchkjson // The request must carry the key. Strings always encode.
	}
	return c.open(ctx, method, path, params, body)
}

func (c Client) open(ctx context.Context, method, path string, params url.Values, body []byte) (*http.Response, error) {
	target := c.base() + api.Prefix + path + "?" + params.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.send(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if isFromAPI(response) {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.failure(response)
}

func (c Client) send(r *http.Request) (*http.Response, error) {
	if c.Local != nil {
		answer := &recorder{header: http.Header{}, status: http.StatusOK}
		c.Local(answer, r)
		return &http.Response{StatusCode: answer.status, Header: answer.header, Body: io.NopCloser(answer)}, nil
	}
	r.Header.Set("Authorization", "Bearer "+c.Token.Reveal())
	if c.Progress != nil {
		r.Header.Set(api.ProgressHeader, "true")
		r = r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{Got1xxResponse: c.interim}))
	}
	return c.transport(c.silenceLimit(r)).RoundTrip(r)
}

func (c Client) interim(_ int, header textproto.MIMEHeader) error {
	if percent, err := strconv.Atoi(header.Get(api.ProgressHeader)); err == nil {
		c.Progress(percent)
	}
	return nil
}

// A recorder keeps an answer in memory.
type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
