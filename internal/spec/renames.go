package spec

import (
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/name"
)

// HasRenames reports whether any source or destination has a former name.
func (g *Gateway) HasRenames() bool {
	return slices.ContainsFunc(g.Sources, func(s Source) bool {
		return s.RenamedFrom != "" || slices.ContainsFunc(s.Destinations, func(d Destination) bool { return d.RenamedFrom != "" })
	})
}

// CheckRenames finds each former name that the store has never had. That is harmless on a new store.
//
// It is fatal if a source is about to be added while the store has a source of a similar name. The new source would lack
// that one's dedupe keys, so old events would be delivered again, and its first event would rule out the rename.
func (g *Gateway) CheckRenames(stored model.StoredNames) (problems []Problem) {
	known := slices.Concat(stored.Current, stored.Former)
	// Only a name that the configuration has given up can be meant.
	unused := slices.DeleteFunc(stored.Sources(), func(source string) bool { return g.Source(source) != nil })
	top := checker{problems: &problems}
	for i, s := range g.Sources {
		source := top.at("sources").item(i, s.Name)
		if s.RenamedFrom != "" && !slices.Contains(known, model.Route{Source: s.RenamedFrom}) {
			hint := name.Suggest(s.RenamedFrom, unused)
			text := fmt.Sprintf("the store has never had a source %q%s", s.RenamedFrom, hint)
			if hint != "" && !slices.Contains(known, model.Route{Source: s.Name}) {
				source.at("renamed_from").refusef("%s; correct it, or remove it to start %q with no history", text, s.Name)
			} else {
				source.at("renamed_from").warnf("%s, so %q takes over no history", text, s.Name)
			}
		}
		for j, d := range s.Destinations {
			if had := destinationsOf(&s, known); d.RenamedFrom != "" && !slices.Contains(had, d.RenamedFrom) {
				hint := name.Suggest(d.RenamedFrom, slices.DeleteFunc(had, func(n string) bool { return n == d.Name }))
				source.at("deliver").item(j, d.Name).at("renamed_from").
					warnf("the store has no destination %q%s, so %q takes over no queue", d.RenamedFrom, hint, d.Name)
			}
		}
	}
	return problems
}

func destinationsOf(s *Source, routes []model.Route) (names []string) {
	for _, route := range routes {
		if route.Destination != "" && (route.Source == s.Name || route.Source == s.RenamedFrom) {
			names = append(names, route.Destination)
		}
	}
	return names
}
