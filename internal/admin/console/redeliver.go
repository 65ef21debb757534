package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

type redeliverPage struct {
	api.Redelivery
	Filter url.Values
	// Pinned is the filter with its times fixed, so that new arrivals do not keep the count from being confirmed.
	// It is empty before the count. Counting may take long, so the page opens first.
	Pinned string
}

func previewRedelivery(req *request) (p redeliverPage, err error) {
	p.Filter = req.params(eventFilters()...)
	if req.r.FormValue("count") == "" {
		return p, nil
	}
	pinned := req.params(eventFilters()...)
	pinned.Set("until", cmp.Or(pinned.Get("until"), "1ms"))
	for _, name := range []string{"since", "until"} {
		if t, ok := api.ParsePast(pinned.Get(name)); ok {
			pinned.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	p.Pinned = "/events/redeliver?" + pinned.Encode()
	pinned.Set("dry_run", "true")
	p.Redelivery, err = post[api.Redelivery](req, "events/redeliver", pinned)
	return p, err
}

func redeliver(req *request) (string, error) {
	r, err := post[api.Redelivery](req, "events/redeliver", req.params(append(eventFilters(), "if_match")...))
	if isCountChanged(err) {
		return "", errors.New("nothing was queued, because other events match now. Check the new count below, and confirm it")
	}
	return describeRedelivery(r, err)
}

func describeRedelivery(r api.Redelivery, err error) (string, error) {
	switch {
	case err != nil:
		return "", err
	case r.Unchanged:
		return "", warning("nothing was changed, because that variant is already the event " + r.ID)
	case r.Known > 0 && r.Events == 0:
		return "", warning("nothing was queued, because Postern already has " + cmp.Or(r.ID, "those events"))
	case r.Events == 0 && r.Filtered > 0:
		return "", warning("nothing was queued, because the destinations' filters leave those events out")
	case r.Events == 0:
		return "", warning("nothing was changed, because no event matches")
	}
	done := fmt.Sprintf("Queued %s of %s.", plural(r.Deliveries, "delivery", "deliveries"), plural(r.Events, "event", "events"))
	if r.Known > 0 {
		done += " Left out " + plural(r.Known, "event", "events") + " that Postern already has."
	}
	if r.Filtered > 0 {
		done += " Left out " + plural(r.Filtered, "delivery", "deliveries") + " that a destination's filter does not take."
	}
	return done, nil
}

// isCountChanged reports whether the API has refused a change because its count is out of date.
func isCountChanged(err error) bool {
	p, ok := errors.AsType[*api.Problem](err)
	return ok && p.Detail == string(model.CountChanged)
}
