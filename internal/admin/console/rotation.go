package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
)

// A rotationPage is made from one list of keys, which its table shows too. So the steps cannot contradict the table.
type rotationPage struct {
	holder
	CanAdd bool
	// Step is 1 with one live key, 2 until the newest has traffic, and then 3.
	Step int
	// Newest is the newest key that is or will be valid. Previous is the last valid key before it. Either may be nil.
	Newest, Previous *api.Key
	// Older holds all keys but Newest that are not retired.
	Older []api.Key
}

func isValid(k api.Key) bool { return k.State == "active" }
func isLive(k api.Key) bool  { return isValid(k) || k.State == "pending" }

// TakesKeys reports whether this node verifies the holder's requests with keys.
func (p rotationPage) TakesKeys() bool { return p.Configured && !p.Unsigned }

// HasValid reports whether any key is valid now.
func (p rotationPage) HasValid() bool { return slices.ContainsFunc(p.Keys, isValid) }

// LastToEnd returns the key after whose end no key is valid, or nil if there is none. Of keys that end
// together, it returns the one that was used last.
func (p rotationPage) LastToEnd() (last *api.Key) {
	for _, k := range p.Keys {
		switch {
		case !isLive(k):
		case k.NotAfter.IsZero():
			return nil
		case last == nil || cmp.Or(k.NotAfter.Compare(last.NotAfter), k.LastUsed.Compare(last.LastUsed)) > 0:
			last = &k
		}
	}
	return last
}

func guideRotation(req *request) (rotationPage, error) {
	all, err := listKeys(req)
	if err != nil {
		return rotationPage{}, err
	}
	chosen := slices.DeleteFunc(all.Holders, func(h holder) bool { return h.Group != req.r.FormValue("group") })
	if len(chosen) != 1 {
		return rotationPage{}, problem(http.StatusNotFound, "choose one source, client or group on the Keys page")
	}
	p := rotationPage{holder: chosen[0], CanAdd: all.CanAdd, Step: 1}
	p.Older = slices.DeleteFunc(slices.Clone(p.Keys), func(k api.Key) bool { return k.State == "retired" })
	newest, place := lastKey(p.Older, isLive)
	if newest == nil {
		return p, nil
	}
	p.Newest = newest
	p.Previous, _ = lastKey(p.Older[:place], isValid)
	p.Older = slices.Delete(p.Older, place, place+1)
	switch {
	case place == 0:
	case newest.LastUsed.IsZero():
		p.Step = 2
	default:
		p.Step = 3
	}
	return p, nil
}

// lastKey returns a copy of the last key that matches, and its index.
func lastKey(keys []api.Key, match func(api.Key) bool) (*api.Key, int) {
	for i, k := range slices.Backward(keys) {
		if match(k) {
			return &k, i
		}
	}
	return nil, -1
}

// reportKeys says what was set for each key. A result with a warning is never shown as a plain success.
func reportKeys(done string, result api.Result, err error) (string, error) {
	if err != nil {
		return "", err
	}
	for _, text := range slices.Concat(result.Warnings, result.Details) {
		done += " " + sentence(text)
	}
	if len(result.Warnings) > 0 {
		return "", warning(done)
	}
	return done, nil
}

func rotateKey(req *request) (string, error) {
	key := &api.NewKey{Secret: req.r.PostFormValue("secret")}
	if req.r.PostFormValue("public") != "" {
		key = &api.NewKey{PublicKey: key.Secret}
	}
	path := "keys/rotate"
	if req.r.PostFormValue("new_group") != "" {
		// The first key of a group replaces no other.
		path = "keys"
	}
	params := holderParams(req, "id", "group", "grace")
	if req.r.PostFormValue("as_typed") == "" {
		params.Set("strict", "true")
	}
	result, err := client.Call[api.Result](req.r.Context(), req.client, http.MethodPost, path, params, key)
	return reportKeys("The new key is stored.", result, err)
}

// changeKey makes the action that changes one key. It passes on the named fields.
func changeKey(verb, done string, fields ...string) func(*request) (string, error) {
	return func(req *request) (string, error) {
		result, err := post[api.Result](req, "keys/"+verb, holderParams(req, slices.Concat(fields, []string{"id"})...))
		return reportKeys(done, result, err)
	}
}
