package console

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/scheme"
)

type rejectionsPage struct {
	api.Rejections
	Filter  url.Values
	Sources []string
	// Causes is empty while the list is searched or paged.
	Causes []api.Cause
}

func listRejections(req *request) (p rejectionsPage, err error) {
	p.Filter = req.params("source", "reason", "remote_addr", "since", "until", "q", "cursor")
	if p.Sources, err = sourceNames(req); err != nil {
		return p, err
	}
	p.Rejections, err = get[api.Rejections](req, "rejections", p.Filter)
	if err != nil || p.Filter.Has("q") || p.Filter.Has("cursor") {
		return p, err
	}
	params := maps.Clone(p.Filter)
	params.Set("examine", cmp.Or(req.r.FormValue("examine"), "400ms"))
	all, err := get[api.Causes](req, "rejections/causes", params)
	p.Causes = all.Causes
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

// Untimely counts the requests that are still rejected for their time. No key can cure that.
func (p recoverPage) Untimely() int {
	return p.Reasons[scheme.StaleTimestamp] + p.Reasons[scheme.FutureTimestamp]
}

func recoveryParams(req *request, more ...string) url.Values {
	return req.params(append(more, "source", "reason", "remote_addr", "since", "until", "id", "clock_error")...)
}

func previewRecovery(req *request) (recoverPage, error) {
	params := recoveryParams(req)
	params.Set("dry_run", "true")
	outcome, err := post[api.Outcome](req, "rejections/recover", params)
	outcome.Source = params.Get("source")
	return recoverPage{outcome, recoveryParams(req)}, err
}

func recoverRejections(req *request) (string, error) {
	o, err := post[api.Outcome](req, "rejections/recover", recoveryParams(req, "if_match"))
	events := plural(o.Recovered, "event", "events")
	done := fmt.Sprintf("Recovered %s. Already known: %d. Still rejected: %d.", events, o.Duplicates, o.Refused)
	switch p, isProblem := errors.AsType[*api.Problem](err); {
	case isProblem && p.Status == http.StatusNotFound && req.r.FormValue("id") != "":
		return "", warning("nothing was changed, because that request is no longer kept. Someone may have recovered it")
	case err != nil:
		return "", err
	case o.Later > 0:
		later := plural(o.Later, "request that was", "requests that were")
		return "", warning(done + " This left out " + later + " rejected after your count. See Rejections.")
	case o.Recovered+o.Duplicates == 0:
		return "", warning("Nothing was changed. " + done)
	}
	return done, nil
}
