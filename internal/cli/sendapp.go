package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/spec"
)

// This file gives send the headers, certificates and token of the destination that it sends to.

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
