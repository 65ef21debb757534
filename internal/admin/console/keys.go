package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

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

// Name and Link are for templates.
func (h holder) Name() string { return strings.TrimSuffix(h.Source+h.API+"/"+h.Client, "/") }

func (h holder) Link(path string) string {
	return withParams(path, new(url.URL), "source", h.Source, "api", h.API, "client", h.Client, "group", h.Group)
}

func holderParams(v *visit, more ...string) url.Values {
	return v.params(append(more, "source", "api", "client")...)
}

func listKeys(v *visit) (p keysPage, err error) {
	list, err := get[api.Keys](v, "keys", holderParams(v))
	if err != nil {
		return p, err
	}
	history, err := get[api.History](v, "traffic", v.params("range"))
	if err != nil {
		return p, err
	}
	p.Range, p.CanAdd = history.Range, list.CanAdd
	for _, k := range list.Keys {
		if !slices.Contains(list.Holders, k.Holder) {
			list.Holders = append(list.Holders, k.Holder)
		}
	}
	for _, whose := range list.Holders {
		for _, h := range byGroup(whose, list.Keys) {
			var lines []line
			for i, k := range h.Keys {
				if values := seriesOf(history, whose.Source, whose.API).Keys[k.ID]; values != nil {
					lines = append(lines, counted(k.ID, fmt.Sprint("k", i%4), values))
				}
			}
			h.Traffic = newChart("New events by key", history, "", false, lines...)
			p.Holders = append(p.Holders, h)
		}
	}
	return p, nil
}

// byGroup picks out one holder's keys, and splits them by group. A holder
// without keys gets one empty group.
func byGroup(whose api.Holder, all []api.Key) (groups []holder) {
	for _, k := range all {
		if k.Holder != whose {
			continue
		}
		i := slices.IndexFunc(groups, func(h holder) bool { return h.Group == k.Group })
		if i < 0 {
			i = len(groups)
			groups = append(groups, holder{Holder: whose, Group: k.Group})
		}
		groups[i].Keys = append(groups[i].Keys, k)
	}
	if len(groups) == 0 {
		return []holder{{Holder: whose}}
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

func guideRotation(v *visit) (p rotationPage, err error) {
	all, err := listKeys(v)
	if err != nil {
		return p, err
	}
	group := v.r.FormValue("group")
	all.Holders = slices.DeleteFunc(all.Holders, func(h holder) bool { return h.Group != group })
	if len(all.Holders) != 1 {
		return p, &api.Problem{Status: http.StatusNotFound, Detail: "choose one source, client or group on the page of keys"}
	}
	p.holder, p.CanAdd, p.Step = all.Holders[0], all.CanAdd, 1
	if live := slices.DeleteFunc(slices.Clone(p.Keys), func(k api.Key) bool { return k.State == "retired" }); len(live) > 1 {
		if p.Step, p.Newest, p.Older = 2, live[len(live)-1], live[:len(live)-1]; p.Newest.Events > 0 {
			p.Step = 3
		}
	}
	return p, nil
}

func withWarnings(done string, result api.Result) string {
	for _, warning := range result.Warnings {
		done += " Note: " + warning + "."
	}
	return done
}

func rotateKey(v *visit) (string, error) {
	key := &api.NewKey{Secret: v.r.PostFormValue("secret")}
	if v.r.PostFormValue("public") != "" {
		key = &api.NewKey{PublicKey: key.Secret}
	}
	path := "keys/rotate"
	if v.r.PostFormValue("new_group") != "" {
		// The first key of a group replaces no other.
		path = "keys"
	}
	result, err := client.Call[api.Result](v.r.Context(), v.client, http.MethodPost, path, holderParams(v, "id", "group", "grace"), key)
	return withWarnings("The new key is stored and in force.", result), err
}

// changeKey passes on only its own option, as two buttons share a form.
func changeKey(verb, option, done string) func(*visit) (string, error) {
	return func(v *visit) (string, error) {
		result, err := post[api.Result](v, "keys/"+verb, holderParams(v, "id", option))
		return withWarnings(done, result), err
	}
}
