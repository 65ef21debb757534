package config

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

func (l *Loader) readKeys(v yamlread.Value, s *scheme.Scheme) []keyring.Key {
	return l.readKeyList(v, func(item yamlread.Value) keyring.Key {
		k, material := l.readKey(item.Object(keyFields()...))
		if s == nil || !material.Present() || material.Failed() {
			return k
		}
		if err := s.CheckKey(k); err != nil {
			material.Errorf("%v", err)
		} else if warning := s.SecretWarning(k.Secret); warning != "" {
			material.Warnf("%s", warning)
		}
		return k
	})
}

func (l *Loader) readKeyList(v yamlread.Value, read func(yamlread.Value) keyring.Key) []keyring.Key {
	var list []keyring.Key
	items := v.List()
	if v.Is("stored") {
		if !l.hasMaster {
			v.Errorf("needs master_key, under which stored keys are encrypted")
		}
		return nil
	}
	if len(items) == 0 || len(items) > keys.MaxKeys {
		v.Errorf(`must list 1 to %d keys, or be "stored" if all are added with "postern keys add"`, keys.MaxKeys)
	}
	for _, item := range items {
		k := read(item)
		if k.ID != "" && slices.ContainsFunc(list, func(other keyring.Key) bool { return other.ID == k.ID }) {
			item.Errorf("has the id of an earlier key; give each its own")
		}
		list = append(list, k)
	}
	if !v.Failed() && !l.hasMaster && !slices.ContainsFunc(list, func(k keyring.Key) bool { return k.ActiveAt(time.Now()) }) {
		v.Warnf("no key is valid now, so every request will be refused; add a key, or move not_after or not_before")
	}
	return list
}

func keyKinds() []string {
	return []string{"secret", "secret_file", "public_key", "public_key_file", "jwks_url"}
}

func keyFields() []string {
	return append([]string{"id", "group", "not_before", "not_after"}, keyKinds()...)
}

// readKey also returns the value that holds the key, which is absent if none does.
func (l *Loader) readKey(o yamlread.Object) (k keyring.Key, material yamlread.Value) {
	k = keyring.Key{
		ID:        readName(o.Require("id", "name the key, such as v1"), ""),
		Group:     readName(o.Get("group"), ""),
		NotBefore: o.Get("not_before").Time(),
		NotAfter:  o.Get("not_after").Time(),
	}
	if !k.NotAfter.IsZero() && !k.NotAfter.After(k.NotBefore) {
		o.Get("not_after").Errorf("must be later than not_before")
	}
	given := slices.DeleteFunc(keyKinds(), func(kind string) bool { return !o.Get(kind).Present() })
	if len(given) != 1 {
		if len(given) > 1 || !o.Failed() {
			o.Errorf("needs exactly one of secret, secret_file, public_key, public_key_file and jwks_url")
		}
		return k, o.Get("")
	}
	material = o.Get(given[0])
	switch given[0] {
	case "secret":
		k.Secret = keyring.NewSecret(material.Text())
	case "secret_file":
		k.Secret = keyring.NewSecret(l.readFile(material))
	case "public_key":
		k.PublicKey = material.JSONOrText()
	case "public_key_file":
		k.PublicKey = l.readFile(material)
	default:
		k.Set = l.readKeySet(material)
	}
	return k, material
}

func (l *Loader) readKeySet(v yamlread.Value) *keyring.KeySet {
	u := readHTTPURL(v, "the URL of the provider's JWKS")
	if u == nil {
		return nil
	}
	if !isSecure(u) {
		v.Errorf("must be https: over plain HTTP, anyone on the path could supply a key")
	}
	if l.keySets[u.String()] == nil {
		l.keySets[u.String()] = keyring.NewKeySet(func(ctx context.Context) ([]byte, error) { return fetchKeySet(ctx, u) })
	}
	return l.keySets[u.String()]
}

func isSecure(u *url.URL) bool { return u.Scheme == "https" || isLoopback(u.Hostname()) }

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
