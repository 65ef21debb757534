package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func eventFilters() []string {
	return []string{"q", "source", "type", "state", "destination", "object_id", "event_id", "since", "until", "suspects"}
}

// A listPage is what a list's filters need.
type listPage struct {
	Filter  url.Values
	Sources []string
}

func (v *visit) listPage(filters ...string) (p listPage, err error) {
	// The keys name the sources without counting any backlog.
	keys, err := get[api.Keys](v, "keys", nil)
	for _, holder := range keys.Holders {
		if holder.Source != "" {
			p.Sources = append(p.Sources, holder.Source)
		}
	}
	p.Filter = v.params(filters...)
	return p, err
}

type eventsPage struct {
	listPage
	api.Page
	Live bool
}

func listEvents(v *visit) (p eventsPage, err error) {
	if p.listPage, err = v.listPage(eventFilters()...); err == nil {
		p.Page, err = get[api.Page](v, "events", v.searchParams(eventFilters()...))
	}
	p.Live = v.r.FormValue("live") != ""
	return p, err
}

type eventPage struct {
	api.Event
	Fates []fate
}

// A fate is a delivery, and in a sentence what became of it.
type fate struct {
	api.Delivery
	Why string
}

func showEvent(v *visit) (p eventPage, err error) {
	if p.Event, err = get[api.Event](v, "events/"+v.segment("id"), nil); err != nil {
		return p, err
	}
	conditions := map[string]string{}
	if slices.ContainsFunc(p.Deliveries, func(d api.Delivery) bool { return d.State == model.Pending }) {
		list, err := listSources(v)
		if err != nil {
			return p, err
		}
		for _, source := range list.Sources {
			for _, d := range source.Destinations {
				if source.Name == p.Source {
					conditions[d.Destination] = d.Condition
				}
			}
		}
	}
	for _, d := range p.Deliveries {
		p.Fates = append(p.Fates, fate{d, explainFate(p.Event, d, conditions[d.Destination])})
	}
	return p, nil
}

func explainFate(e api.Event, d api.Delivery, condition string) string {
	var last api.Attempt
	if len(d.History) > 0 {
		last = d.History[len(d.History)-1]
	}
	switch {
	case d.State == model.Delivered:
		return fmt.Sprintf("Taken on attempt %d, %s.", d.Attempts, ago(last.StartedAt))
	case d.State == model.Dead && e.Damage != "":
		return "Not sent, because the stored event is damaged."
	case d.State == model.Dead:
		return fmt.Sprintf("Its retries are used up, and it waits for you. The last attempt: %s.", last.Error)
	case d.State == model.Skipped:
		return "Not sent: the destination already had a later status, and skips stale events."
	case d.State == model.Dropped:
		return "An operator gave it up, or removed the destination."
	case condition == "paused" || condition == "quarantined":
		return "It waits because delivery is " + condition + "."
	case condition == "disabled":
		return "It waits because the destination answered 410 Gone. Resume it under Sources."
	case condition == "unconfigured":
		return "It waits because no node has this destination. Configure it again."
	case d.NextAttemptAt.IsZero() && e.Sequence > 1 && len(d.History) == d.Attempts:
		return "It waits for an earlier event of its payment."
	case d.NextAttemptAt.IsZero():
		return "An attempt is under way."
	case last.Error != "" && time.Until(d.NextAttemptAt) > 2*time.Second:
		return fmt.Sprintf("The last attempt failed: %s. The next is %s.", last.Error, ago(d.NextAttemptAt))
	}
	return "It is due, and waits its turn."
}

func downloadPayload(v *visit) error {
	e, err := get[api.Event](v, "events/"+v.segment("id"), nil)
	if err == nil && !e.ErasedAt.IsZero() {
		err = &api.Problem{Status: http.StatusGone, Detail: "its payload has been erased"}
	}
	if err == nil && e.Damage != "" {
		err = &api.Problem{Status: http.StatusConflict, Detail: "it is damaged in the store: " + e.Damage}
	}
	if err == nil {
		// Never under its own type, which is a stranger's choice.
		v.w.Header().Set("Content-Type", "application/octet-stream")
		v.w.Header().Set("Content-Disposition", `attachment; filename="`+e.ID+`.txt"`)
		_, _ = v.w.Write(e.Body) // The client is gone.
	}
	return err
}

func (c *console) export(v *visit) error {
	r := v.r.Clone(v.r.Context())
	r.URL = &url.URL{Path: api.Prefix + "events/export", RawQuery: v.params(eventFilters()...).Encode()}
	c.server.ServeAs(v.caller, v.w, r)
	return nil
}

type redeliverPage struct {
	api.Redelivery
	Filter url.Values
	// Pinned is the filter with its times fixed, so that what was counted is what is sent.
	// It is empty until then: a count may be long, so the page opens first.
	Pinned string
}

func previewRedelivery(v *visit) (p redeliverPage, err error) {
	if p.Filter = v.params(eventFilters()...); v.r.FormValue("count") == "" {
		return p, nil
	}
	pinned := v.params(eventFilters()...)
	pinned.Set("until", cmp.Or(pinned.Get("until"), "1ms"))
	for _, name := range []string{"since", "until"} {
		if t, ok := api.ParsePast(pinned.Get(name)); ok {
			pinned.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	p.Pinned = "/events/redeliver?" + pinned.Encode()
	pinned.Set("dry_run", "true")
	p.Redelivery, err = post[api.Redelivery](v, "events/redeliver", pinned)
	return p, err
}

func queued(r api.Redelivery, err error) (string, error) {
	if r.Known > 0 && r.Events == 0 {
		return fmt.Sprintf("Queued nothing. Postern already has %s.", cmp.Or(r.ID, "those events")), err
	}
	return fmt.Sprintf("Queued %s of %s.", plural(r.Deliveries, "delivery", "deliveries"), plural(r.Events, "event", "events")), err
}

func redeliverSet(v *visit) (string, error) {
	return queued(post[api.Redelivery](v, "events/redeliver", v.params(eventFilters()...)))
}

func redeliverOne(v *visit) (string, error) {
	return queued(post[api.Redelivery](v, "events/"+v.segment("id")+"/redeliver", v.params("destination", "variant", "suspects")))
}

func changeEvent(verb, done string) func(*visit) (string, error) {
	return func(v *visit) (string, error) {
		_, err := post[struct{}](v, "events/"+v.segment("id")+"/"+verb, v.params("reason"))
		return done, err
	}
}

func discardSuspects(v *visit) (string, error) {
	e, err := post[api.Event](v, "events/"+v.segment("id")+"/discard", v.params("variant", "suspects"))
	return fmt.Sprintf("Done. Suspect duplicates that are left: %d.", e.Suspects), err
}
