package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

func (a *app) sendAPI(ctx context.Context, o sendOptions, args []string) error {
	c, err := a.loader().Load()
	if err != nil {
		return usage(err)
	}
	a.warn(c)
	api := c.API(o.api)
	if api == nil {
		return usagef("--api must be one of those under apis: %s", strings.Join(apiNames(c), ", "))
	}
	key, err := clientKey(api, o.client, o.key)
	if err != nil {
		return usage(err)
	}
	request, err := a.apiRequest(ctx, api, o, args)
	if err != nil {
		return usage(err)
	}
	base := transportTo(request, api.Listen, api.TLS)
	if o.print {
		base = printer{a.stdout}
	}
	transport, err := antireplay.NewTransport(antireplay.Signer{Audience: api.Guard.Audience, Key: key}, base)
	if err != nil {
		return err
	}
	answer, err := exchange(transport, request)
	if err != nil || o.print {
		return err
	}
	return a.printAnswer(answer)
}

func apiNames(c *config.Config) (names []string) {
	for _, api := range c.APIs {
		names = append(names, api.Name)
	}
	return names
}

// clientKey returns the key with that id or else the client's last active secret.
func clientKey(api *spec.API, client, id string) (keyring.Key, error) {
	clients := slices.Sorted(maps.Keys(api.Guard.Clients))
	if client != "" && !slices.Contains(clients, client) || client == "" && id == "" && len(clients) > 1 {
		return keyring.Key{}, fmt.Errorf("--client must be one of %s", strings.Join(clients, ", "))
	}
	for _, name := range clients {
		for _, k := range slices.Backward(api.Guard.Clients[name]) {
			if cmp.Or(client, name) == name && k.Secret.Reveal() != "" && (k.ID == id || id == "" && k.ActiveAt(time.Now())) {
				return k, nil
			}
		}
	}
	return keyring.Key{}, fmt.Errorf("%s has no such secret to sign with", cmp.Or(client, api.Name))
}

func (a *app) apiRequest(ctx context.Context, api *spec.API, o sendOptions, args []string) (_ *http.Request, err error) {
	var body []byte
	method, header := http.MethodGet, http.Header{}
	if len(args) == 1 {
		if body, err = a.readInput(args[0]); err != nil {
			return nil, err
		}
		if method = http.MethodPost; json.Valid(body) {
			header.Set("Content-Type", "application/json")
		}
	}
	if err := addHeaders(header, o.headers); err != nil {
		return nil, err
	}
	target := cmp.Or(o.url, origin(api.Listen, api.TLS)+"/"+strings.TrimPrefix(o.path, "/"))
	request, err := http.NewRequestWithContext(ctx, strings.ToUpper(cmp.Or(o.method, method)), target, bytes.NewReader(body))
	if err == nil {
		request.Header = header
	}
	return request, err
}

// A printer writes requests out instead of sending them.
type printer struct{ io.Writer }

func (p printer) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, r.Write(p.Writer)
}
