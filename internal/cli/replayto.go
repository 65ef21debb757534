package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/signing"
	"github.com/postern/postern/internal/spec"
)

// This file decides where replay sends each source's events, and signs them for that place.

// playersFor returns a player for each source that the export names.
func (a *app) playersFor(o replayOptions, sources []string, events []api.Event) (map[string]*player, error) {
	players := map[string]*player{}
	onlyMessages := !slices.ContainsFunc(events, func(e api.Event) bool { return !e.IsMessage })
	if o.secretFile != "" {
		p, err := playerWithSecret(o, onlyMessages)
		for _, name := range sources {
			players[name] = p
		}
		return players, err
	}
	if _, err := os.Stat(a.configFile); o.url != "" && errors.Is(err, fs.ErrNotExist) {
		return nil, usagef("there is no key to sign with, because %s does not exist.\n"+
			"For an app, put its whsec_ secret in a file, and add --secret-file FILE.\n"+
			"For a gateway, name its configuration with -c FILE", a.configFile)
	}
	loader := a.loader()
	loader.Offline = true
	c, err := a.loadWith(loader)
	if err != nil {
		return nil, err
	}
	o = o.atGateway(c)
	if o.source != "" && len(sources) > 1 {
		return nil, usagef("the source %s can take the events of only one source, and the file has those of %s; "+
			"name no source, or export each with its own --source", o.source, strings.Join(sources, ", "))
	}
	for _, name := range sources {
		source := c.Source(cmp.Or(o.source, name))
		if source == nil {
			return nil, usagef("%s has no source %q; add it, or choose one with --source: %s",
				a.configFile, cmp.Or(o.source, name), strings.Join(sourceNames(c), ", "))
		}
		players[name], err = a.playerFor(c, source, o, onlyMessages)
		if err != nil {
			return nil, err
		}
	}
	return players, nil
}

// atGateway returns the options that are meant if the URL is that of the configuration's own gateway. Its path may name
// a source, and otherwise each event goes to its own.
func (o replayOptions) atGateway(c *config.Config) replayOptions {
	u := spec.ParseHTTPURL(o.url)
	_, port, _ := net.SplitHostPort(c.Listen)
	if u == nil || o.destination != "" || port == "" || u.Port() != port || !isLocalHost(u.Hostname()) {
		return o
	}
	path := strings.TrimSuffix(u.Path, "/")
	if name, ok := strings.CutPrefix(path, "/hooks/"); ok && c.Source(name) != nil {
		o.source = cmp.Or(o.source, name)
	} else if path == "" || path == "/hooks" {
		o.url = ""
	}
	return o
}

func (a *app) playerFor(c *config.Config, source *spec.Source, o replayOptions, onlyMessages bool) (*player, error) {
	var names []string
	for _, d := range source.Destinations {
		names = append(names, d.Name)
	}
	to, first := destinationAt(source, o.url), firstApp(source, onlyMessages)
	switch named := slices.Index(names, o.destination); {
	case named >= 0:
		to = &source.Destinations[named]
	case o.destination != "":
		return nil, usagef("%s has no destination %q; it has: %s", source.Name, o.destination, cmp.Or(strings.Join(names, ", "), "none"))
	case o.asProvider, o.url == "", to == nil && strings.HasSuffix(strings.TrimSuffix(o.url, "/"), "/hooks/"+source.Name):
		return a.gatewayPlayer(c, source, o)
	case to == nil && first == nil:
		return nil, usagef("%s has no destination whose secret could sign for --url; "+
			"add one, or use --secret-file or --as-provider", source.Name)
	case to == nil:
		to = first
	}
	if o.url == "" && (to.Broker != nil || to.URL == "") {
		return nil, usagef("the destination %s is not an HTTP app; give your app's address with --url", to.Name)
	}
	filter, err := newAppFilter(source.Scheme, to)
	if err != nil {
		return nil, err
	}
	p := appPlayer(*to, o.url, filter, a.posterFor(c, source, to, sendOptions{url: o.url}))
	p.about += " to " + to.Name
	// A production app often runs on the same machine as its gateway.
	hasServer := func(d spec.Destination) bool { return spec.ParseHTTPURL(d.URL) != nil && sameServer(o.url, d.URL) }
	if o.url == "" || slices.ContainsFunc(source.Destinations, hasServer) {
		p.risk = cmp.Or(p.risk, productionRisk(c, source))
	}
	return p, nil
}

// firstApp returns the first destination that is not a broker, or nil. It prefers one that takes that kind of event.
func firstApp(source *spec.Source, payments bool) (first *spec.Destination) {
	for _, d := range source.Destinations {
		if d.Broker == nil && d.Payments == payments {
			return &d
		}
		if d.Broker == nil && first == nil {
			first = &d
		}
	}
	return first
}

func playerWithSecret(o replayOptions, payments bool) (*player, error) {
	text, err := readSecretFile(o.secretFile, "the secret's file")
	if err != nil {
		return nil, usage(err)
	}
	key, err := signing.ParseKey(text)
	if err != nil {
		return nil, usagef("the secret in --secret-file %w", err)
	}
	to := spec.Destination{SigningKeys: signing.Keys{key}, Payments: payments}
	post := func(r *http.Request) (answer, error) { return exchange(transportTo(r, "", nil), r) }
	return appPlayer(to, o.url, appFilter{}, post), nil
}

// appPlayer signs events as deliveries. Address may be empty for the destination's own URL.
func appPlayer(to spec.Destination, address string, filter appFilter, post poster) *player {
	to.URL = cmp.Or(address, to.URL)
	u := spec.ParseHTTPURL(to.URL)
	how := ", signed as deliveries"
	if len(to.SigningKeys) == 0 {
		how = ", as unsigned deliveries"
	}
	// The rest of the URL may hold a credential.
	p := &player{about: "the app at " + u.Host + how, risk: remoteRisk("the app", u.Hostname()), post: post}
	p.skips = func(e *api.Event) string {
		switch {
		case e.IsMessage && !to.Payments:
			return "it is a payment message, and the app gets the provider's events"
		case !e.IsMessage && to.Payments:
			return "the app gets payment messages, which an export has with --messages"
		}
		return filter.leavesOut(e.Type, e.Object, e.Body)
	}
	p.sign = func(ctx context.Context, e *api.Event) (*http.Request, error) {
		return deliveryRequest(ctx, &to, inbox.Event{
			ID: e.ID, Source: e.Source, Type: e.Type, Object: e.Object, Status: e.Status, Sequence: e.Sequence,
			ReceivedAt: e.ReceivedAt, Body: e.Body, ContentType: e.ContentType, Header: e.Header,
		})
	}
	return p
}

// gatewayPlayer signs events as their provider would, with the source's own key.
func (a *app) gatewayPlayer(c *config.Config, source *spec.Source, o replayOptions) (*player, error) {
	const instead = "to play them at your app instead, use --destination or --url"
	if source.Scheme.OnlyHints() {
		return nil, usagef("the events of %s are answers of the provider's API, and no callback can bring them; %s", source.Name, instead)
	}
	if err := source.Verifier.CanSign(time.Now()); err != nil {
		return nil, usagef("cannot sign the events of %s: %w; %s", source.Name, err, instead)
	}
	address := cmp.Or(o.url, sourceURL(c, c.Listen, source.Name))
	u := spec.ParseHTTPURL(address)
	p := &player{
		about: fmt.Sprintf("the source %s at %s, signed as by %s", source.Name, u.Host, source.Provider()),
		risk:  cmp.Or(remoteRisk("the gateway", u.Hostname()), productionRisk(c, source)),
		post:  a.posterFor(c, source, nil, sendOptions{url: o.url}),
	}
	p.skips = func(e *api.Event) string {
		if e.IsMessage {
			return "it is a payment message, and a gateway writes its own"
		}
		return ""
	}
	signedAt := map[[sha256.Size]byte]time.Time{}
	p.sign = func(ctx context.Context, e *api.Event) (*http.Request, error) {
		// Equal bodies that are signed in the same second may have equal signatures, and count as one request.
		digest := sha256.Sum256(e.Body)
		if !o.dryRun {
			time.Sleep(time.Until(signedAt[digest].Truncate(time.Second).Add(time.Second)))
		}
		signedAt[digest] = time.Now()
		return callbackRequest(ctx, source, address, e, signedAt[digest])
	}
	return p, nil
}

func callbackRequest(ctx context.Context, source *spec.Source, address string, e *api.Event, at time.Time) (*http.Request, error) {
	r := scheme.Request{Header: http.Header{}, Body: e.Body, At: at}
	maps.Copy(r.Header, e.Header)
	if e.ContentType != "" {
		r.Header.Set("Content-Type", e.ContentType)
	}
	source.Verifier.RestoreHeaders(r.Header, scheme.Event{ID: e.EventID, Type: e.Type, Object: e.Object, Status: e.Status})
	if target := e.Header.Get(scheme.TargetHeader); source.Policy.ForwardTarget && strings.IndexAny(target, "/?") == 0 {
		// The query of a GET is its body, and is put back when that is signed.
		if !source.Scheme.Allows(http.MethodPost) {
			target, _, _ = strings.Cut(target, "?")
		}
		address = strings.TrimSuffix(address, "/") + strings.ReplaceAll(target, "#", "%23")
	}
	r, err := signFor(source, address, r, "")
	if err != nil {
		return nil, err
	}
	return newRequest(ctx, address, r)
}

// productionRisk says what shows that a gateway does not belong to one developer, or returns "".
func productionRisk(c *config.Config, source *spec.Source) (risk string) {
	if c.TLS != nil || len(c.TrustedProxies) > 0 {
		return "the gateway has tls or trusted_proxies, so it may serve real providers"
	}
	if pgurl.Is(c.Store) {
		if store, err := pgurl.Parse(c.Store); err == nil && !strings.HasPrefix(store.Host, "/") {
			risk = remoteRisk("the gateway's store", store.Host)
		}
	}
	for _, d := range source.Destinations {
		var host string
		if d.Broker != nil {
			host, _, _ = net.SplitHostPort(d.Broker.Servers[0])
		} else if u := spec.ParseHTTPURL(d.URL); u != nil {
			host = u.Hostname()
		} else {
			continue
		}
		risk = cmp.Or(risk, remoteRisk("the gateway's destination "+d.Name, host))
	}
	return risk
}

func remoteRisk(what, host string) string {
	if isLocalHost(host) {
		return ""
	}
	return what + " is at " + host + ", which is not a loopback address"
}
