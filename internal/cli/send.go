package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/httpx"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/scenario"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

type sendOptions struct {
	source, url, key, format string
	scenario                 scenario.Options
	hasScenario              bool
	// These are for an API.
	api, client, method, path string
	headers                   []string
	print                     bool
}

func (a *app) sendCommand() *cobra.Command {
	command := newCommand("send (--source NAME | --api NAME) [FILE]",
		"Sign a body as a source's provider or an API's client would, and send it",
		"Sign the bytes of FILE as the source's provider would, and post them to the gateway.\n"+
			"FILE may be - for standard input. Without FILE, a source gets a new sample event, and an API gets a GET.\n"+
			"With --scenario, play all the callbacks that the provider sends about one new payment.\n"+
			"If --url is that of a destination with format: payment, send it the payment messages, with no gateway.",
		"send --scenario paid --order 1042 --amount 20.00 --currency USD",
		"send --source shop event.json", "send --source shop --url http://127.0.0.1:3000/stripe",
		"send --api payouts --path /v1/payouts payout.json")
	command.Args = cobra.MaximumNArgs(1)
	var o sendOptions
	a.sourceFlag(command, &o.source, "the source to sign for; optional if there is only one")
	flags := command.Flags()
	flags.StringVar(&o.url, "url", "", "post to this `URL` instead of the gateway")
	flags.StringVar(&o.scenario.Name, "scenario", "",
		"play the scenario of this `NAME`: "+strings.Join(scenario.Names(), ", "))
	flags.StringVar(&o.scenario.OrderID, "order", "", "the scenario's order `ID` (default: a new one)")
	flags.StringVar(&o.scenario.Amount, "amount", "", "the scenario's price, a `DECIMAL` (default: 20 for most providers)")
	flags.StringVar(&o.scenario.Currency, "currency", "", "the `CODE` of that price (default: USD for most providers)")
	flags.StringVar(&o.format, "format", "",
		"`FORMAT` raw sends the provider's callbacks, and payment sends an app its payment messages (default: by --url)")
	complete(command, "scenario", scenario.Names)
	complete(command, "format", formats)
	flags.StringVar(&o.key, "key", "", "sign with the key of this `ID` (default: the last that is valid)")
	flags.StringArrayVarP(&o.headers, "header", "H", nil, "add a `\"Name: value\"` header")
	flags.BoolVar(&o.print, "print", false, "print the raw request instead of posting it")
	flags.StringVar(&o.api, "api", "", "sign for the API of this `NAME`")
	flags.StringVar(&o.client, "client", "", "sign as the API's client of this `NAME`; optional if there is only one")
	flags.StringVarP(&o.method, "method", "X", "", "the API request's `METHOD` (default: POST with a file, else GET)")
	flags.StringVar(&o.path, "path", "", "the API request's `PATH` and query (default: /)")
	command.MarkFlagsMutuallyExclusive("source", "api")
	command.MarkFlagsMutuallyExclusive("url", "path")
	return run(a.jsonFlag(command), func(ctx context.Context, args []string) error {
		o.hasScenario = flags.Changed("scenario")
		switch {
		case !o.hasScenario && o.scenario != (scenario.Options{}):
			return usagef("--order, --amount and --currency go with --scenario")
		case o.hasScenario && len(args) == 1:
			return usagef("--scenario makes its own bodies, so it takes no FILE")
		case o.api != "" && (o.hasScenario || o.format != ""):
			return usagef("--scenario and --format go with a source, not with --api")
		case o.api != "":
			return a.sendAPI(ctx, o, args)
		case o.client+o.method+o.path != "":
			return usagef("--client, --method and --path go with --api")
		}
		return a.send(ctx, o, args)
	})
}

// setHeaders sets the headers from --header.
func setHeaders(header http.Header, lines []string) error {
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return usagef(`--header must be "Name: value"`)
		}
		header.Set(name, strings.TrimSpace(value))
	}
	return nil
}

func (a *app) printAnswer(got answer, err error) error {
	err = printResult(a, got, err, func(answer) error {
		return a.say("%d %s", got.Status, safetext.Block(strings.TrimSpace(got.Body)))
	})
	if err == nil && got.Status/100 != 2 {
		return errors.New("the request was not accepted; the receiver's log has the reason")
	}
	return err
}

func origin(address string, certificate *tls.Certificate) string {
	if certificate != nil {
		return "https://" + config.Reachable(address)
	}
	return "http://" + config.Reachable(address)
}

func sourceURL(c *config.Config, address, source string) string {
	return origin(address, c.TLS) + "/hooks/" + source
}

// signFor completes a request that has a body, headers and a time.
func signFor(source *spec.Source, target string, r scheme.Request, keyID string) (scheme.Request, error) {
	u, err := url.Parse(target)
	if err != nil || u.Host == "" {
		return r, errors.New("--url must be a URL such as http://127.0.0.1:3000/hooks")
	}
	r.Method, r.URL = http.MethodPost, httpx.ArrivedAt(u.Host, u.RequestURI())
	r.GuessContentType()
	source.Verifier.PutTarget(&r, pathAfter(source, u))
	r, err = source.Verifier.Sign(r, keyID)
	r.Header.Del(scheme.TargetHeader)
	return r, err
}

// pathAfter returns what follows the source's name in a URL's path.
func pathAfter(source *spec.Source, u *url.URL) string {
	for _, name := range []string{source.Name, source.RenamedFrom} {
		if _, rest, ok := strings.Cut(u.EscapedPath(), "/hooks/"+name+"/"); ok {
			return "/" + rest
		}
	}
	return ""
}

func newRequest(ctx context.Context, target string, r scheme.Request) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, r.Target(target), bytes.NewReader(r.Body))
	if err == nil {
		request.Header = r.Header
	}
	return request, err
}

type answer struct {
	Status int    `json:"status"`
	Body   string `json:"body"`
}

func post(ctx context.Context, c *config.Config, target string, r scheme.Request) error {
	request, err := newRequest(ctx, target, r)
	if err == nil {
		_, err = exchange(transportTo(request, c.Listen, c.TLS), request)
	}
	return err
}

// transportTo returns a transport for a request. If the request is for our own server at listen, the transport pins
// that server's certificate, which is issued for the public name and not for the local address.
func transportTo(request *http.Request, listen string, own *tls.Certificate) http.RoundTripper {
	transport := &http.Transport{DisableKeepAlives: true}
	if own != nil && request.URL.Host == config.Reachable(listen) {
		transport.TLSClientConfig = &tls.Config{
			InsecureSkipVerify: true, //nolint:gosec // VerifyConnection pins the certificate instead.
			VerifyConnection: func(state tls.ConnectionState) error {
				if len(state.PeerCertificates) == 0 || !state.PeerCertificates[0].Equal(own.Leaf) {
					return errors.New("the server's certificate is not the one in the configuration")
				}
				return nil
			},
		}
	}
	return transport
}

func exchange(transport http.RoundTripper, request *http.Request) (answer, error) {
	ctx, cancel := context.WithTimeout(request.Context(), 2*time.Minute)
	defer cancel()
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return answer{}, fmt.Errorf("send to %s: %w; is it running?", request.URL.Host, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, scheme.MaxBodyLimit))
	return answer{response.StatusCode, string(body)}, err
}

func (a *app) sendAPI(ctx context.Context, o sendOptions, args []string) error {
	c, err := a.load()
	if err != nil {
		return err
	}
	api, err := findAPI(c, o.api)
	if err != nil {
		return err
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
	if o.print {
		return err
	}
	return a.printAnswer(answer, err)
}

// clientKey returns the key with that id. Without an id, it returns the client's last active secret.
func clientKey(api *spec.API, client, id string) (keyring.Key, error) {
	clients := slices.Sorted(maps.Keys(api.Guard.Clients))
	if client != "" && !slices.Contains(clients, client) || client == "" && id == "" && len(clients) > 1 {
		return keyring.Key{}, fmt.Errorf("--client must be one of %s", strings.Join(clients, ", "))
	}
	for _, name := range clients {
		for _, k := range slices.Backward(api.Guard.Clients[name]) {
			wanted := k.ID == id || id == "" && k.ActiveAt(time.Now())
			if wanted && cmp.Or(client, name) == name && k.Secret.Reveal() != "" {
				return k, nil
			}
		}
	}
	return keyring.Key{}, fmt.Errorf("%s has no such secret to sign with", cmp.Or(client, api.Name))
}

func (a *app) apiRequest(ctx context.Context, api *spec.API, o sendOptions, args []string) (*http.Request, error) {
	r := scheme.Request{Method: http.MethodGet, Header: http.Header{}}
	err := setHeaders(r.Header, o.headers)
	if err == nil && len(args) == 1 {
		r.Method = http.MethodPost
		r.Body, err = a.readInput(args[0])
	}
	if err != nil {
		return nil, err
	}
	if json.Valid(r.Body) && r.Header["Content-Type"] == nil {
		r.Header.Set("Content-Type", "application/json")
	}
	r.Method = strings.ToUpper(cmp.Or(o.method, r.Method))
	return newRequest(ctx, cmp.Or(o.url, origin(api.Listen, api.TLS)+"/"+strings.TrimPrefix(o.path, "/")), r)
}

// A printer writes requests out instead of sending them.
type printer struct{ io.Writer }

func (p printer) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, r.Write(p.Writer)
}
