package console

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
)

type keysPage struct {
	Range   string
	CanAdd  bool
	Holders []holder
	// Only names the source or client that the page is limited to, if any.
	Only string
}

// A holder is a source or an API client, with the keys of one group, oldest first.
type holder struct {
	api.Holder
	Group   string
	Keys    []api.Key
	Traffic chart
	// Configured is false for a holder of which this node has only stored keys. Unsigned is set if it takes no key.
	Configured, Unsigned bool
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
	p.Range, p.CanAdd, p.Only = history.Range, list.CanAdd, describeHolders(holderParams(req))
	configured := slices.Clone(list.Holders)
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
			h.Configured, h.Unsigned = slices.Contains(configured, owner), slices.Contains(list.Unsigned, owner)
			p.Holders = append(p.Holders, h)
		}
	}
	return p, nil
}

// describeHolders puts a filter into words, such as "client billing of API payouts".
func describeHolders(filter url.Values) string {
	var parts []string
	for _, kind := range []string{"source", "client", "API"} {
		if name := filter.Get(strings.ToLower(kind)); name != "" {
			parts = append(parts, kind+" "+name)
		}
	}
	return strings.Join(parts, " of ")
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
