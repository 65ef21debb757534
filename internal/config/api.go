package config

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/redisurl"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

func (l *Loader) readAPIs(v yamlread.Value, c *Config) (apis []spec.API) {
	addresses := map[string]string{c.Listen: "listen", c.Admin.Listen: "admin_listen"}
	for _, entry := range v.Entries() {
		if !name.Valid(entry.Name) {
			entry.Errorf("an API's name must be %s", name.Rule)
		}
		o := entry.Object("listen", "tls", "upstream", "timeout", "audience", "window", "max_drift", "max_body",
			"rfc9421", "clients", "retry_horizon", "nonces", "nonces_file", "nonce_capacity", "wait_out_drift", "nonce_cache",
			"insecure_allow_eviction")
		api := l.readAPI(entry.Name, o)
		if other, taken := addresses[api.Listen]; taken && api.Listen != "" && !strings.HasSuffix(api.Listen, ":0") {
			o.Get("listen").Errorf("is also the address of %s; give each its own", other)
		}
		for i := range apis {
			if conflict := replayConflict(&api, &apis[i]); conflict != "" && !isAudienceUnchecked(entry.Value) {
				entry.Errorf("could admit a request that %s has admitted, as %s", apis[i].Name, conflict)
			}
		}
		addresses[api.Listen] = entry.Name
		apis = append(apis, api)
	}
	return apis
}

func isAudienceUnchecked(api yamlread.Value) bool {
	return field(api, "audience").Unchecked() || field(api, "rfc9421").Unchecked()
}

// replayConflict says why two APIs would accept the same request without sharing its nonce, or returns "".
func replayConflict(a, other *spec.API) string {
	shared := func(audience string) bool { return slices.Contains(other.Audiences(), audience) }
	switch {
	case !slices.ContainsFunc(a.Audiences(), shared):
		return ""
	case a.Guard.Audience != other.Guard.Audience:
		return "both have one public_url; give them one audience too"
	case a.Nonces != other.Nonces:
		return "both have one audience; give them the same settings for nonces"
	}
	for client, ours := range a.Guard.Clients {
		for otherClient, otherKeys := range other.Guard.Clients {
			for _, k := range ours {
				sameID := func(o keyring.Key) bool { return o.ID == k.ID }
				if client != otherClient && slices.ContainsFunc(otherKeys, sameID) {
					return "both have one audience and the key " + k.ID + "; give its client one name in both"
				}
			}
		}
	}
	return ""
}

func (l *Loader) readAPI(apiName string, o yamlread.Object) spec.API {
	upstream := o.Require("upstream", "give your API's URL, such as http://127.0.0.1:4000")
	api := spec.API{
		Name:         apiName,
		Listen:       readAddress(o.Require("listen", "give the address that clients call, such as :8090"), ":0"),
		TLS:          l.readTLS(o.Get("tls")),
		Upstream:     readHTTPURL(upstream, "your API's URL"),
		Timeout:      o.Get("timeout").Duration(time.Minute),
		Nonces:       l.readNonces(o),
		RetryHorizon: o.Get("retry_horizon").Duration(spec.DefaultRetryHorizon),
		Guard: antireplay.Config{
			Audience: o.Get("audience").Word(apiName),
			Window:   o.Get("window").Duration(0),
			MaxDrift: readDrift(o.Get("max_drift")),
			MaxBody:  o.Get("max_body").Size(0, scheme.MaxBodyLimit),
			Clients:  map[string][]keyring.Key{},
		},
	}
	if u := api.Upstream; u != nil && (u.RawQuery != "" || u.User != nil) {
		o.Get("upstream").Errorf("must have no query and no credentials, since each request brings its own")
	}
	if api.Timeout > maxUpstreamWait {
		o.Get("timeout").Errorf("must be at most %s", maxUpstreamWait)
	}
	if profile := o.Get("rfc9421").Object("public_url", "require"); profile.Present() {
		public := profile.Require("public_url", "give the URL that clients sign, such as https://api.example")
		readHTTPURL(public, "the URL that clients sign")
		api.Guard.RFC9421 = &antireplay.RFC9421{PublicURL: public.Word(""), Require: profile.Get("require").Words()}
	}

	clients := o.Require("clients", `add one, such as billing: {keys: [{id: billing-1, secret: "${SECRET}"}]}`)
	for _, client := range clients.Entries() {
		if !name.Valid(client.Name) {
			client.Errorf("a client's name must be %s", name.Rule)
		}
		var keys []keyring.Key
		for _, item := range keyItems(client.Object("keys").Require("keys", "add one")) {
			keys = append(keys, l.readClientKey(item, api.Guard.RFC9421 != nil))
		}
		api.Guard.Clients[client.Name] = keys
	}
	return api
}

// maxUpstreamWait leaves time to answer within the server's own limit.
const maxUpstreamWait = 100 * time.Second

func readDrift(v yamlread.Value) time.Duration {
	if word := v.Word(""); word == "0" || word == "0s" {
		return time.Nanosecond // The guard would read zero as its default.
	}
	return v.Duration(0)
}

func (l *Loader) readClientKey(v yamlread.Value, rfc9421 bool) keyring.Key {
	o := v.Object(append(keyFields(), "algorithm", "encoding")...)
	k := l.readKey(o)
	k.ID = readName(o.Get("id")) // A bad id is reported here, so that the guard does not report it too.
	material, _ := keyMaterial(v)
	k.Algorithm = o.Get("algorithm").Word("")
	if o.Get("encoding").OneOf("text", "base64") == "base64" {
		decoded, err := base64.StdEncoding.DecodeString(k.Secret.Reveal())
		k.Secret = keyring.NewSecret(string(decoded))
		if err != nil {
			material.Errorf("must be base64, as encoding says")
		}
	} else if warning := new(scheme.Scheme).SecretWarning(k.Secret); warning != "" {
		material.Warnf("%s", warning)
	}
	if !v.Failed() {
		// The key is checked alone, so that its problem is reported at its own line.
		alone := antireplay.Config{Audience: "a", Clients: map[string][]keyring.Key{"a": {k}}}
		if rfc9421 {
			alone.RFC9421 = &antireplay.RFC9421{PublicURL: "https://a"}
		}
		checkGuard(material, alone, `client "a": `)
	}
	return k
}

// checkGuard reports what the guard itself would refuse. It cuts prefix from the guard's message.
func checkGuard(v yamlread.Value, c antireplay.Config, prefix string) {
	c.Store, c.Clients = noStore{}, maps.Clone(c.Clients)
	for client, list := range c.Clients {
		if len(list) == 0 {
			// A random key takes the place of the client's stored keys.
			c.Clients[client] = []keyring.Key{{ID: rand.Text(), Secret: keyring.NewSecret(rand.Text())}}
		}
	}
	if _, err := antireplay.New(c); err != nil {
		v.Errorf("%s", strings.TrimPrefix(cmp.Or(errors.Unwrap(err), err).Error(), prefix))
	}
}

type noStore struct{}

func (noStore) Claim(context.Context, antireplay.Nonce) error { return errors.ErrUnsupported }

func (l *Loader) readNonces(o yamlread.Object) (n spec.Nonces) {
	v, kind := l.secret(o, "nonces"), "store"
	if v.Present() {
		kind = v.word()
	}
	switch kind {
	case "store":
	case "memory":
		n.Memory = true
		n.InMemory.Capacity = o.Get("nonce_capacity").Int(0, 1, 1<<30)
		n.InMemory.WaitOutDrift = o.Get("wait_out_drift").Bool()
	default:
		n.RedisURL = kind
		n.CacheSize = o.Get("nonce_cache").Int(0, 0, 1<<24)
		n.InsecureAllowEviction = o.Get("insecure_allow_eviction").Bool()
		switch _, err := redisurl.Parse(kind, 0); {
		case err == nil:
		case strings.HasPrefix(kind, "redis://"), strings.HasPrefix(kind, "rediss://"):
			v.Errorf("%v", err)
		default:
			v.Errorf("must be store, memory, or a URL such as redis://127.0.0.1:6379")
		}
	}
	only := func(applies bool, kind string, names ...string) {
		for _, name := range names {
			if o.Get(name).Present() && !applies && !v.Unchecked() {
				o.Get(name).Errorf("applies only where nonces is %s", kind)
			}
		}
	}
	only(n.Memory, "memory", "nonce_capacity", "wait_out_drift")
	only(n.RedisURL != "", "a Redis URL", "nonce_cache", "insecure_allow_eviction")
	return n
}
