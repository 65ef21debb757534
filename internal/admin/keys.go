package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/keyring"
)

// Keys is the list of them, each holder's oldest first.
type Keys struct {
	Keys []keys.Key `json:"keys"`
	// Holders lists all that are configured, with keys or without.
	Holders []keys.Holder `json:"holders"`
	// CanAdd is set if this node has a master key.
	CanAdd bool `json:"can_add"`
}

func (a *API) listKeys(ctx context.Context, q query) (Keys, error) {
	ring := a.parts.Keys
	list, err := ring.List(ctx)
	other := func(h keys.Holder) bool {
		return cmp.Or(q.Get("source"), h.Source) != h.Source || cmp.Or(q.Get("api"), h.API) != h.API || cmp.Or(q.Get("client"), h.Client) != h.Client
	}
	list = slices.DeleteFunc(list, func(k keys.Key) bool { return other(k.Holder) })
	if err == nil && len(list) == 0 && q.Has("source") {
		err = a.checkSource(q.Get("source"))
	}
	return Keys{list, slices.DeleteFunc(ring.Holders(), other), len(ring.Masters()) > 0}, err
}

func (q query) holder() (keys.Holder, error) {
	h := keys.Holder{Source: q.Get("source"), API: q.Get("api"), Client: q.Get("client")}
	if (h.Source != "") == (h.API != "") || (h.API != "") != (h.Client != "") {
		return h, badRequest("name a source, or else an api and its client")
	}
	return h, nil
}

// A NewKey is the body of a request that adds one. It has one of its fields.
type NewKey struct {
	Secret    string `json:"secret,omitempty"`
	PublicKey string `json:"public_key,omitempty"`
}

// MaxKeyBytes has room for a certificate chain.
const MaxKeyBytes = 64 << 10

func readKey(body io.Reader) (key NewKey, err error) {
	decoder := json.NewDecoder(io.LimitReader(body, 2*MaxKeyBytes))
	decoder.DisallowUnknownFields()
	// The decoder's error could quote a part of the secret.
	if decoder.Decode(&key) != nil || (key.Secret == "") == (key.PublicKey == "") {
		err = badRequest(`the body must be {"secret": "…"} or {"public_key": "…"}`)
	}
	return key, err
}

func (q query) addition() (keys.Addition, error) {
	holder, err := q.holder()
	return keys.Addition{
		Holder: holder, ID: q.Get("id"), Group: q.Get("group"), Algorithm: q.Get("algorithm"),
		NotBefore: q.time("not_before"), NotAfter: q.time("not_after"),
		Material: keyring.NewSecret(q.key.Secret + q.key.PublicKey), Public: q.key.PublicKey != "",
	}, err
}

func (a *API) addKey(ctx context.Context, q query) (keys.Result, error) {
	addition, err := q.addition()
	if err != nil {
		return keys.Result{}, err
	}
	return a.parts.Keys.Add(ctx, addition)
}

func (a *API) rotateKey(ctx context.Context, q query) (keys.Result, error) {
	addition, err := q.addition()
	if err != nil {
		return keys.Result{}, err
	}
	addition.Rotate, addition.Grace = true, q.duration("grace")
	return a.parts.Keys.Add(ctx, addition)
}

func (a *API) retireKey(ctx context.Context, q query) (keys.Result, error) {
	holder, err := q.holder()
	if err != nil {
		return keys.Result{}, err
	}
	return a.parts.Keys.Retire(ctx, holder, q.Get("id"), q.flag("force"))
}

func (a *API) extendKey(ctx context.Context, q query) (keys.Result, error) {
	holder, err := q.holder()
	switch {
	case err != nil:
		return keys.Result{}, err
	case q.flag("forever") && q.Has("grace"):
		return keys.Result{}, badRequest("give grace or forever, not both")
	}
	return a.parts.Keys.Extend(ctx, holder, q.Get("id"), keys.Extension{Grace: q.duration("grace"), Forever: q.flag("forever")})
}

func (a *API) resealKeys(ctx context.Context, _ query) (keys.Result, error) {
	return a.parts.Keys.Reseal(ctx)
}
