package console

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/scheme"
)

type rejectionsPage struct {
	api.Rejections
	Filter url.Values
	// Causes is empty while the list is searched or paged.
	Causes []api.Cause
}

func listRejections(req *request) (p rejectionsPage, err error) {
	p.Filter = req.params("source", "reason", "remote_addr", "q", "cursor")
	p.Rejections, err = get[api.Rejections](req, "rejections", p.Filter)
	if err != nil || p.Filter.Has("q") || p.Filter.Has("cursor") {
		return p, err
	}
	all, err := get[api.Causes](req, "rejections/causes", nil)
	differs := func(name, value string) bool { return p.Filter.Has(name) && p.Filter.Get(name) != value }
	p.Causes = slices.DeleteFunc(all.Causes, func(c api.Cause) bool {
		return differs("source", c.Source) || differs("reason", c.Reason)
	})
	return p, err
}

// meaning explains the reason for a rejection to someone who does not know it.
func meaning(reason string) string {
	return map[scheme.Reason]string{
		scheme.MissingHeader:      "A header is missing. A scanner sent this, or the source's provider is wrong.",
		scheme.MalformedSignature: "The signature is not in the provider's format.",
		scheme.MalformedTimestamp: "The timestamp is not in the provider's format.",
		scheme.MalformedBody:      "The body must be parsed to be verified, and it could not be parsed.",
		scheme.UnknownKey:         "The request names a key that the source did not have.",
		scheme.ExpiredKey:         "The signature is genuine, but its key was outside its dates or retired.",
		scheme.BadSignature:       "No key matched. The secret was wrong, the body was changed, or these are forged.",
		scheme.StaleTimestamp:     "The signature is genuine, but too old. These are replays, or a clock was wrong.",
		scheme.FutureTimestamp:    "The signature is genuine, but its time is in the future. A clock was wrong.",
		scheme.UnexpectedValue:    "The signature is genuine, but a field does not have the value set in expect.",
	}[scheme.Reason(reason)]
}

type recoverPage struct {
	api.Outcome
	Filter url.Values
}

func recoveryParams(req *request) url.Values {
	return req.params("source", "reason", "id", "clock_error")
}

func previewRecovery(req *request) (recoverPage, error) {
	params := recoveryParams(req)
	params.Set("dry_run", "true")
	outcome, err := post[api.Outcome](req, "rejections/recover", params)
	return recoverPage{outcome, recoveryParams(req)}, err
}

func recoverRejections(req *request) (string, error) {
	o, err := post[api.Outcome](req, "rejections/recover", recoveryParams(req))
	events := plural(o.Recovered, "event", "events")
	return fmt.Sprintf("Recovered %s. Already known: %d. Still rejected: %d.", events, o.Duplicates, o.Refused), err
}
