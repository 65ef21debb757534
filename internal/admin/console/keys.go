package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
)

type keysPage struct {
	Range   string
	CanAdd  bool
	Holders []holder
}

// A holder is a source or an API client, with the keys of one group, oldest first.
type holder struct {
	api.Holder
	Group   string
	Keys    []api.Key
	Traffic chart
}

// Link returns path with the parameters that name this holder and group.
func (h holder) Link(path string) string {
	return withParams(path, new(url.URL), "source", h.Source, "api", h.API, "client", h.Client, "group", h.Group)
}

func holderParams(req *request, more ...string) url.Values {
	return req.params(append(more, "source", "api", "client")...)
}

func listKeys(req *request) (p keysPage, err error) {
	list, err := get[api.Keys](req, "keys", holderParams(req))
	if err != nil {
		return p, err
	}
	history, err := get[api.History](req, "traffic", req.params("range"))
	if err != nil {
		return p, err
	}
	p.Range, p.CanAdd = history.Range, list.CanAdd
	for _, k := range list.Keys {
		if !slices.Contains(list.Holders, k.Holder) {
			list.Holders = append(list.Holders, k.Holder)
		}
	}
	for _, owner := range list.Holders {
		for _, h := range byGroup(owner, list.Keys) {
			var lines []line
			for i, k := range h.Keys {
				if values := seriesOf(history, owner.Source, owner.API).Keys[k.ID]; values != nil {
					lines = append(lines, counted(k.ID, fmt.Sprint("k", i%4), values))
				}
			}
			h.Traffic = newChart("New events by key", history, "", false, lines...)
			p.Holders = append(p.Holders, h)
		}
	}
	return p, nil
}

// byGroup picks out one holder's keys, and splits them by group. A holder without keys gets one empty group.
func byGroup(owner api.Holder, all []api.Key) (groups []holder) {
	for _, k := range all {
		if k.Holder != owner {
			continue
		}
		i := slices.IndexFunc(groups, func(h holder) bool { return h.Group == k.Group })
		if i < 0 {
			i = len(groups)
			groups = append(groups, holder{Holder: owner, Group: k.Group})
		}
		groups[i].Keys = append(groups[i].Keys, k)
	}
	if len(groups) == 0 {
		return []holder{{Holder: owner}}
	}
	return groups
}

type rotationPage struct {
	holder
	CanAdd bool
	// Step is 1 with one live key, 2 until the newest has traffic, and then 3.
	Step   int
	Newest api.Key
	Older  []api.Key
}

func guideRotation(req *request) (rotationPage, error) {
	all, err := listKeys(req)
	if err != nil {
		return rotationPage{}, err
	}
	chosen := slices.DeleteFunc(all.Holders, func(h holder) bool { return h.Group != req.r.FormValue("group") })
	if len(chosen) != 1 {
		const detail = "choose one source, client or group on the Keys page"
		return rotationPage{}, &api.Problem{Status: http.StatusNotFound, Detail: detail}
	}
	p := rotationPage{holder: chosen[0], CanAdd: all.CanAdd, Step: 1}
	live := slices.DeleteFunc(slices.Clone(p.Keys), func(k api.Key) bool { return k.State == "retired" })
	if len(live) > 1 {
		p.Step, p.Newest, p.Older = 2, live[len(live)-1], live[:len(live)-1]
	}
	if p.Newest.Events > 0 {
		p.Step = 3
	}
	return p, nil
}

func withWarnings(done string, result api.Result) string {
	for _, warning := range result.Warnings {
		done += " Note: " + warning + "."
	}
	return done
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
	result, err := client.Call[api.Result](req.r.Context(), req.client, http.MethodPost, path, params, key)
	return withWarnings("The new key is stored and in use.", result), err
}

// changeKey passes on only the option of its own action, because two buttons share one form.
func changeKey(verb, option, done string) func(*request) (string, error) {
	return func(req *request) (string, error) {
		result, err := post[api.Result](req, "keys/"+verb, holderParams(req, "id", option))
		return withWarnings(done, result), err
	}
}
