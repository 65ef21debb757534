package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

// eventActions is what the forms of an event's page offer. Each form names what it shows, because the page may be old
// by the time it is sent.
type eventActions struct {
	// Targets are the destinations that a redelivery can go to. One that has never had the event has no state.
	Targets []api.Delivery
	// Overrides names the destinations whose filters leave the event out, and that it can be sent to all the same.
	Overrides []string
	// Dead and Pending name the destinations whose deliveries are in that state.
	Dead, Pending []string
	// SuspectsDigest stands for the suspect duplicates that were counted.
	SuspectsDigest string
}

func getEventWithActions(req *request) (e api.Event, a eventActions, err error) {
	e, err = get[api.Event](req, "events/"+req.segment("id"), nil)
	if err != nil || !req.caller.Operator {
		return e, a, err
	}
	if e.Suspects > 0 {
		counted, err := countRedelivery(req, e.ID, url.Values{"suspects": {"true"}})
		if err != nil {
			return e, a, err
		}
		// The event is read after the count, so that the count has no suspect that the page does not show.
		a.SuspectsDigest = counted.Digest
		if e, err = get[api.Event](req, "events/"+e.ID, nil); err != nil {
			return e, a, err
		}
	}
	states, byState := map[string]model.DeliveryState{}, map[model.DeliveryState][]string{}
	for _, d := range e.Deliveries {
		states[d.Destination] = d.State
		byState[d.State] = append(byState[d.State], d.Destination)
	}
	a.Dead, a.Pending = byState[model.Dead], byState[model.Pending]
	// A damaged event must still have a page, and it cannot be redelivered.
	if e.Damage != "" {
		return e, a, nil
	}
	counted, err := countRedelivery(req, e.ID, url.Values{})
	for _, name := range counted.Destinations {
		a.Targets = append(a.Targets, api.Delivery{Destination: name, State: states[name]})
	}
	if err == nil {
		a.Overrides, err = overridesOf(req, e, counted.Destinations)
	}
	return e, a, err
}

// overridesOf returns the destinations that would get an event only if they were named.
func overridesOf(req *request, e api.Event, targets []string) (names []string, err error) {
	for _, d := range e.Deliveries {
		if slices.Contains(targets, d.Destination) {
			continue
		}
		counted, err := countRedelivery(req, e.ID, url.Values{"destination": {d.Destination}})
		if err != nil {
			return nil, err
		}
		if counted.Unfiltered > 0 {
			names = append(names, d.Destination)
		}
	}
	return names, nil
}

// IsOverride reports whether a destination is among the Overrides.
func (a eventActions) IsOverride(destination string) bool {
	return slices.Contains(a.Overrides, destination)
}

// countRedelivery returns an empty count if the API would refuse the redelivery.
func countRedelivery(req *request, id string, params url.Values) (api.Redelivery, error) {
	params.Set("dry_run", "true")
	counted, err := post[api.Redelivery](req, "events/"+id+"/redeliver", params)
	if isConflict(err) {
		return counted, nil
	}
	return counted, err
}

func isConflict(err error) bool {
	p, ok := errors.AsType[*api.Problem](err)
	return ok && p.Status == http.StatusConflict
}

// withDestinations returns the named fields, and all of the form's destinations.
func (req *request) withDestinations(names ...string) url.Values {
	params := req.params(names...)
	if destinations := strings.Join(req.r.Form["destination"], ","); destinations != "" {
		params.Set("destination", destinations)
	}
	return params
}

var errOtherSuspects = errors.New("nothing was changed, because its suspect duplicates have changed since the page was shown. " +
	"Check them below, and decide again")

func redeliverEvent(req *request) (string, error) {
	params := req.withDestinations("variant", "suspects", "if_match")
	// To the API, no destination would mean all of them.
	if req.r.FormValue("choose") != "" && !params.Has("destination") {
		return "", problem(http.StatusBadRequest, "choose at least one destination")
	}
	// Someone who means to send a dead letter does not mean to repeat what a colleague has sent since.
	wasNotDead := func(name string) bool { return !slices.Contains(req.r.Form["dead"], name) }
	if params.Has("destination") && !slices.ContainsFunc(req.r.Form["destination"], wasNotDead) {
		params.Set("state", string(model.Dead))
	}
	if req.r.FormValue("was") == string(model.Filtered) {
		params.Set("state", string(model.Filtered))
	}
	r, err := post[api.Redelivery](req, "events/"+req.segment("id")+"/redeliver", params)
	switch {
	case isCountChanged(err):
		return "", errOtherSuspects
	case isConflict(err) && params.Get("state") == string(model.Filtered):
		return "", warning("nothing was changed, because it has since been delivered or erased")
	case isConflict(err) && params.Has("state"):
		return "", warning("nothing was changed, because a dead letter that you chose has since been redelivered or discarded")
	}
	return describeRedelivery(r, err)
}

func discardEvent(req *request) (string, error) {
	params := req.withDestinations("reason", "pending")
	e, err := post[api.Event](req, "events/"+req.segment("id")+"/discard", params)
	var dropped, left []string
	for _, d := range e.Deliveries {
		isNamed := !params.Has("destination") || slices.Contains(req.r.Form["destination"], d.Destination)
		if d.State == model.Dropped && isNamed {
			dropped = append(dropped, d.Destination)
		} else if isNamed || d.State == model.Dead || d.State == model.Pending {
			left = append(left, fmt.Sprintf(" Its delivery to %s is %s.", d.Destination, d.State))
		}
	}
	return "It is discarded for " + strings.Join(dropped, " and ") + "." + strings.Join(left, ""), err
}

func discardSuspects(req *request) (string, error) {
	e, err := post[api.Event](req, "events/"+req.segment("id")+"/discard", req.params("variant", "suspects", "if_match"))
	if isCountChanged(err) {
		return "", errOtherSuspects
	}
	return fmt.Sprintf("Done. Suspect duplicates that are left: %d.", e.Suspects), err
}
