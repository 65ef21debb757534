package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func eventFilters() []string {
	return strings.Fields("q source type state destination object_id event_id since until suspects")
}

// listFilters adds the filter that a list and an export take, but a redelivery does not.
func listFilters() []string { return append(eventFilters(), "messages") }

// A listPage is one page of a list, with what its filter form shows.
type listPage[T any] struct {
	List T
	api.More
	Filter  url.Values
	Sources []string
	Live    bool
}

// search returns a function that reads one page of a list, and passes on the named filters.
func search[T interface{ Rest() api.More }](path string, filters ...string) func(*request) (listPage[T], error) {
	return func(req *request) (p listPage[T], err error) {
		p = listPage[T]{Filter: req.params(filters...), Live: req.r.FormValue("live") != ""}
		if p.Sources, err = sourceNames(req); err != nil {
			return p, err
		}
		p.List, err = get[T](req, path, req.searchParams(filters...))
		p.More = p.List.Rest()
		return p, err
	}
}

// searchParams returns the named filters, with the cursor and a time limit. A slow search must not delay the page. The
// page's script continues it in longer steps.
func (req *request) searchParams(filters ...string) url.Values {
	params := req.params(slices.Concat(filters, []string{"cursor"})...)
	params.Set("within", "80ms")
	if req.r.Header.Get("Postern-Continues") != "" {
		params.Set("within", "500ms")
	}
	return params
}

type eventPage struct {
	api.Event
	// Money is nil unless the event is known to be about a payment.
	Money     *api.Money
	Explained []delivery
	eventActions
}

// A delivery is the state of one delivery, with a sentence that explains it.
type delivery struct {
	api.Delivery
	Why string
}

func showEvent(req *request) (p eventPage, err error) {
	p.Event, p.eventActions, err = getEventWithActions(req)
	var list api.Sources
	if err == nil && slices.ContainsFunc(p.Deliveries, func(d api.Delivery) bool { return d.State == model.Pending }) {
		list, err = get[api.Sources](req, "sources", nil)
	}
	p.Money = moneyOfEvent(req, p.Event)
	conditions := map[string]string{}
	for _, source := range list.Sources {
		for _, d := range source.Destinations {
			if source.Name == p.Source {
				conditions[d.Destination] = d.Condition
			}
		}
	}
	for _, d := range p.Deliveries {
		p.Explained = append(p.Explained, delivery{d, explainDelivery(p.Event, d, conditions[d.Destination])})
	}
	return p, err
}

func explainDelivery(e api.Event, d api.Delivery, condition string) string {
	var last api.Attempt
	if len(d.History) > 0 {
		last = d.History[len(d.History)-1]
	}
	switch {
	case d.State == model.Delivered:
		return fmt.Sprintf("Delivered on attempt %d, %s.", d.Attempts, ago(last.StartedAt))
	case d.State == model.Dead && e.Damage != "":
		return "Not sent, because the stored event is damaged."
	case d.State == model.Dead:
		return fmt.Sprintf("Its retries are used up, and it waits for you. The last attempt: %s.", last.Error)
	case d.State == model.Skipped:
		return "Not sent: the destination already had a later status, and skips stale events."
	case d.State == model.Dropped:
		return "An operator discarded it, or removed the destination."
	case d.State == model.Filtered:
		return "Not sent: " + d.Reason + "."
	case !d.LeasedUntil.IsZero():
		return "A consumer has it, and has not answered yet. Its lease ends " + ago(d.LeasedUntil) + "."
	case condition == "paused" || condition == "quarantined":
		return "It waits because delivery is " + condition + "."
	case condition == "failing" && !d.NextAttemptAt.IsZero():
		return "It waits because the destination is failing. Its breaker is open until a trial attempt succeeds."
	case condition == "disabled":
		return "It waits because the destination answered 410 Gone. Resume it under Sources."
	case condition == "unconfigured":
		return "It waits because no node has this destination. Configure it again."
	case d.NextAttemptAt.IsZero() && e.IsMessage && len(d.History) == d.Attempts:
		return "It waits for an earlier message of its payment."
	case d.NextAttemptAt.IsZero() && e.Sequence > 1 && len(d.History) == d.Attempts:
		return "It waits for an earlier event of its payment."
	case d.NextAttemptAt.IsZero():
		return "An attempt is under way."
	case last.Error != "" && time.Until(d.NextAttemptAt) > 2*time.Second:
		return fmt.Sprintf("The last attempt failed: %s. The next attempt is %s.", last.Error, ago(d.NextAttemptAt))
	}
	return "It is due, and waits its turn."
}

func downloadPayload(req *request) error {
	e, err := get[api.Event](req, "events/"+req.segment("id"), nil)
	switch {
	case err != nil:
		return err
	case !e.ErasedAt.IsZero():
		return &api.Problem{Status: http.StatusGone, Detail: "its payload has been erased"}
	case e.Damage != "":
		return &api.Problem{Status: http.StatusConflict, Detail: "it is damaged in the store: " + e.Damage}
	}
	// The payload's own content type is never used, because the sender chose it.
	req.w.Header().Set("Content-Type", "application/octet-stream")
	req.w.Header().Set("Content-Disposition", `attachment; filename="`+e.ID+`.txt"`)
	_, _ = req.w.Write(e.Body) // It fails only if the client is gone.
	return nil
}

// export streams the API's answer to the browser. The client would hold all of it in memory.
func export(req *request) error {
	r := req.r.Clone(req.r.Context())
	r.URL = &url.URL{Path: api.Prefix + "events/export", RawQuery: req.params(listFilters()...).Encode()}
	req.client.Local(req.w, r)
	return nil
}
