package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func holdSource(req *request) (string, error) {
	verb := req.r.PathValue("verb")
	path := "sources/" + req.segment("source") + "/" + verb
	switch verb {
	case "pause", "quarantine":
		return startHold(req, path)
	case "resume", "release":
		return endHold(req, path, verb == "release")
	}
	return "", problem(http.StatusNotFound, "there is no such action")
}

func startHold(req *request, path string) (string, error) {
	params := req.params("destination", "for", "reason")
	h, err := post[api.Holding](req, path, params)
	if err != nil {
		return "", err
	}
	if !h.Changed {
		return "", warning("nothing was changed, because " + describeHold(*h.Earlier) + " lasts at least as long")
	}
	done := "Delivery is paused."
	if strings.HasSuffix(path, "/quarantine") {
		done = "The source is in quarantine."
	} else if params.Has("destination") {
		done = "Delivery to " + params.Get("destination") + " is paused."
	}
	if h.Earlier != nil {
		done += " This replaces " + describeHold(*h.Earlier) + "."
	}
	return done + " Receiving goes on.", nil
}

func describeHold(h api.Hold) string {
	noun, end := "pause", "has no end"
	if h.Kind == model.Quarantined {
		noun = "quarantine"
	}
	if !h.Until.IsZero() {
		end = "was set to end " + ago(h.Until)
	}
	return fmt.Sprintf("the %s by %s (it %s)", noun, cmp.Or(h.Actor, "an operator"), end)
}

func endHold(req *request, path string, isQuarantine bool) (string, error) {
	params := req.params("destination", "if_match")
	h, err := post[api.Holding](req, path, params)
	isSuccessor := func(other api.Hold) bool {
		return other.Destination == params.Get("destination") && (other.Kind == model.Quarantined) == isQuarantine
	}
	switch {
	case err != nil:
		return "", err
	case !h.Changed && slices.ContainsFunc(h.Holds, isSuccessor):
		return "", warning("nothing was changed, because that hold had already ended, and another one is in force now")
	case !h.Changed:
		return "", warning("nothing was changed, because that hold had already ended")
	}
	done := "The pause has ended."
	if isQuarantine {
		done = "The source is released."
	} else if params.Has("destination") {
		done = "The hold on " + params.Get("destination") + " has ended."
	}
	if len(h.Holds) > 0 {
		done += " The source still has " + plural(len(h.Holds), "other hold", "other holds") + "."
	}
	return done, nil
}

// configuredSources reads the list of keys, which is cheaper than the list of sources, because that counts the backlogs.
func configuredSources(req *request) (names []string, err error) {
	if req.caller.Support { // It may not list the keys.
		list, err := get[api.Sources](req, "sources", nil)
		for _, source := range list.Sources {
			names = append(names, source.Name)
		}
		return names, err
	}
	keys, err := get[api.Keys](req, "keys", nil)
	for _, holder := range keys.Holders {
		if holder.Source != "" {
			names = append(names, holder.Source)
		}
	}
	return names, err
}

// sourceNames returns the choices of a list's filter.
func sourceNames(req *request) ([]string, error) {
	names, err := configuredSources(req)
	// A source that only the store has can be listed too, and the form must show that it is chosen.
	if chosen := req.params("source").Get("source"); chosen != "" && !slices.Contains(names, chosen) {
		names = append(names, chosen)
	}
	return names, err
}
