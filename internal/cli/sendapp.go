package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/delivery/httpdest"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/wildcard"
)

// This file lets send and replay act as a destination does: with its filters, signature, headers, certificates and token.

// A poster sends one request, and returns the answer.
type poster func(*http.Request) (answer, error)

// posterFor returns the poster for --url. To is the destination whose payment messages are sent, or nil.
func (a *app) posterFor(c *config.Config, source *spec.Source, to *spec.Destination, o sendOptions) poster {
	if to == nil {
		to = destinationAt(source, o.url)
	}
	switch {
	case to == nil || to.Auth.IsZero():
	case o.print:
		fmt.Fprintf(a.stderr, "The headers and the token of the destination %s are left out.\n", to.Name)
	case o.url != "" && !sameServer(o.url, to.URL):
		fmt.Fprintf(a.stderr, "warning: --url is not on the server of the destination %s, so it gets no credentials\n", to.Name)
	default:
		client := httpclient.For(to.Endpoint())
		return func(request *http.Request) (answer, error) { return postToApp(client, request) }
	}
	return func(request *http.Request) (answer, error) {
		return exchange(transportTo(request, c.Listen, c.TLS), request)
	}
}

// destinationAt returns the source's HTTP destination with that URL, or nil.
func destinationAt(source *spec.Source, address string) *spec.Destination {
	u := spec.ParseHTTPURL(address)
	for _, d := range source.Destinations {
		if u != nil && d.URL == u.String() {
			return &d
		}
	}
	return nil
}

// sameServer needs two valid URLs.
func sameServer(one, other string) bool {
	u, v := spec.ParseHTTPURL(one), spec.ParseHTTPURL(other)
	return u.Scheme == v.Scheme && u.Host == v.Host
}

const longestAnswer = 1 << 20

func postToApp(client *httpclient.Client, request *http.Request) (answer, error) {
	ctx, cancel := context.WithTimeout(request.Context(), 2*time.Minute)
	defer cancel()
	response, err := client.Do(request.WithContext(ctx))
	if err != nil {
		return answer{}, fmt.Errorf("send to %s: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	return answer{response.StatusCode, response.Excerpt(body, longestAnswer)}, err
}

// deliveryRequest returns the signed request of an event's first attempt.
func deliveryRequest(ctx context.Context, to *spec.Destination, event inbox.Event) (*http.Request, error) {
	lease := model.Lease{Delivery: inbox.Delivery{Event: event, Attempt: 1}}
	request, err := httpdest.Sender{Destination: to}.Request(ctx, &lease)
	if err != nil {
		return nil, err
	}
	// The gateway's HTTP client does this for a delivery.
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

// An appFilter applies a destination's types and where, as a gateway would. The zero value takes everything.
type appFilter struct {
	types []string
	where *scheme.Filter
	// heardOf holds the payments that the destination has had a message about. It is nil for the provider's events.
	heardOf map[string]bool
}

func newAppFilter(s *scheme.Scheme, to *spec.Destination) (appFilter, error) {
	f := appFilter{types: to.Types}
	if to.Payments {
		f.heardOf = map[string]bool{}
	}
	where, err := to.EncodeWhere(s)
	if err == nil && where != "" {
		f.where, err = scheme.ParseFilter(where)
	}
	return f, err
}

// leavesOut says why the destination would not get an event, or returns "". Call it for each event in turn.
func (f appFilter) leavesOut(eventType, payment string, body []byte) string {
	matches := func(pattern string) bool { return wildcard.Match(pattern, eventType) }
	if f.types != nil && !slices.ContainsFunc(f.types, matches) {
		return "the destination's types leave it out"
	}
	if f.where != nil {
		if mismatch := f.where.Check(body, f.heardOf[payment]); mismatch != nil {
			return "the destination's where wanted " + mismatch.Wanted + ", and " + mismatch.Found
		}
	}
	if f.heardOf != nil {
		f.heardOf[payment] = true
	}
	return ""
}
