package config

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// keyItems returns the items of a list of keys. The word "stored" stands for an empty list.
func keyItems(v yamlread.Value) []yamlread.Value {
	if v.Is("stored") {
		return nil
	}
	if len(v.List()) == 0 {
		v.Errorf(`must list 1 to %d keys, or be "stored" if all are added with "postern keys add"`, spec.MaxKeys)
	}
	return v.List()
}

func keyKinds() []string {
	return []string{"secret", "secret_file", "public_key", "public_key_file", "jwks_url", "jwks_url_file"}
}

func keyFields() []string {
	return append([]string{"id", "group", "not_before", "not_after"}, keyKinds()...)
}

// keyMaterial returns the setting that holds a key's secret or public key, and the name of that setting. Unless the
// key has exactly one such setting, it returns the key itself and no name.
func keyMaterial(key yamlread.Value) (material yamlread.Value, kind string) {
	given := slices.DeleteFunc(keyKinds(), func(kind string) bool { return !field(key, kind).Present() })
	if len(given) != 1 {
		return key, ""
	}
	return field(key, given[0]), given[0]
}

func (l *Loader) readKey(o yamlread.Object) keyring.Key {
	k := keyring.Key{
		ID:        o.Require("id", "name the key, such as v1").Word(""),
		Group:     o.Get("group").Word(""),
		NotBefore: o.Get("not_before").Time(),
		NotAfter:  o.Get("not_after").Time(),
	}
	switch material, kind := keyMaterial(o.Value); kind {
	case "secret":
		k.Secret = keyring.NewSecret(material.Text())
	case "secret_file":
		k.Secret = keyring.NewSecret(l.readFile(material))
	case "public_key":
		k.PublicKey = material.JSONOrText()
	case "public_key_file":
		k.PublicKey = l.readFile(material)
	case "jwks_url", "jwks_url_file":
		k.Set = l.readKeySet(l.secret(o, "jwks_url"))
	default:
		// After another error in the key, a missing setting is probably only misspelt.
		if !o.Failed() || slices.ContainsFunc(keyKinds(), func(kind string) bool { return o.Get(kind).Present() }) {
			o.Errorf("needs exactly one of secret, secret_file, public_key, public_key_file, jwks_url and jwks_url_file")
		}
	}
	return k
}

func (l *Loader) readKeySet(v secretSetting) *keyring.KeySet {
	u := v.httpURL("the URL of the provider's JWKS")
	if u == nil {
		return nil
	}
	if !isSecure(u) {
		v.Errorf("must be https: over plain HTTP, anyone on the path could supply a key")
	}
	if l.keySets[u.String()] == nil {
		fetch := func(ctx context.Context) ([]byte, error) { return fetchKeySet(ctx, u) }
		l.keySets[u.String()] = keyring.NewKeySet(fetch)
	}
	return l.keySets[u.String()]
}

func isSecure(u *url.URL) bool { return u.Scheme == "https" || spec.IsLoopback(u.Hostname()) }

const maxKeySetBytes = 1 << 20

func fetchKeySet(ctx context.Context, u *url.URL) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if next.URL.Scheme != u.Scheme || !isSecure(next.URL) || len(earlier) > 3 {
			return errors.New("it redirects away from https, or too often")
		}
		return nil
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, httpclient.WithoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d", response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxKeySetBytes))
}
