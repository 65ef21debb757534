package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/postern/postern/keyring"
)

// A Client calls a running gateway's API. What the gateway refuses comes back
// as a [*Problem].
type Client struct {
	// Address is a host and port.
	Address string
	Token   keyring.Secret
}

// Events returns one page. The parameters are those of the API.
func (c Client) Events(ctx context.Context, params url.Values) (Page, error) {
	return call[Page](ctx, c, http.MethodGet, "events", params)
}

// Event returns one event.
func (c Client) Event(ctx context.Context, id string) (Event, error) {
	return call[Event](ctx, c, http.MethodGet, "events/"+url.PathEscape(id), nil)
}

// Redeliver queues one event again or, if id is empty, all that params match.
func (c Client) Redeliver(ctx context.Context, id string, params url.Values) (Redelivery, error) {
	if id == "" {
		return call[Redelivery](ctx, c, http.MethodPost, "events/redeliver", params)
	}
	return call[Redelivery](ctx, c, http.MethodPost, "events/"+url.PathEscape(id)+"/redeliver", params)
}

// Destinations returns every queue.
func (c Client) Destinations(ctx context.Context) (Destinations, error) {
	return call[Destinations](ctx, c, http.MethodGet, "destinations", nil)
}

// RemoveDestination ends the queue of a destination that is not configured.
func (c Client) RemoveDestination(ctx context.Context, source, name string, params url.Values) (Removal, error) {
	return call[Removal](ctx, c, http.MethodDelete, "destinations/"+url.PathEscape(source)+"/"+url.PathEscape(name), params)
}

func call[T any](ctx context.Context, c Client, method, path string, params url.Values) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Address+"/api/v1/"+path+"?"+params.Encode(), nil)
	if err != nil {
		return result, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token.Reveal())
	// A bare transport, so that the token goes to no proxy and no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return result, fmt.Errorf("no gateway answers on admin_listen %s; is it running? (%w)", c.Address, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
			return result, fmt.Errorf("read the answer from %s: %w", c.Address, err)
		}
		return result, nil
	}
	problem := new(Problem)
	if json.NewDecoder(response.Body).Decode(problem) != nil || problem.Detail == "" {
		return result, errors.New(c.Address + " answered " + response.Status + ", and not as Postern's admin API does")
	}
	return result, problem
}
