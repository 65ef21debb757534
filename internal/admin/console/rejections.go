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

func listRejections(v *visit) (p rejectionsPage, err error) {
	p.Filter = v.params("source", "reason", "remote_addr", "q", "cursor")
	if p.Rejections, err = get[api.Rejections](v, "rejections", p.Filter); err != nil || p.Filter.Has("q") || p.Filter.Has("cursor") {
		return p, err
	}
	all, err := get[api.Causes](v, "rejections/causes", nil)
	p.Causes = slices.DeleteFunc(all.Causes, func(c api.Cause) bool {
		return p.Filter.Has("source") && p.Filter.Get("source") != c.Source || p.Filter.Has("reason") && p.Filter.Get("reason") != c.Reason
	})
	return p, err
}

// meaning words a reason for someone who has not met it.
func meaning(reason string) string {
	return map[scheme.Reason]string{
		scheme.MissingHeader:      "A header that the provider always sends is absent. This is a scanner, or the source has the wrong provider.",
		scheme.MalformedSignature: "The signature is not in the provider's form.",
		scheme.MalformedTimestamp: "The timestamp is not in the provider's form.",
		scheme.MalformedBody:      "The body must be parsed to be verified, and could not be.",
		scheme.UnknownKey:         "The request names a key that the source lacked.",
		scheme.ExpiredKey:         "The signature is genuine, and its key was outside its dates or retired.",
		scheme.BadSignature:       "No key matched. The secret was wrong, the body was changed on its way, or these are forged.",
		scheme.StaleTimestamp:     "The signature is genuine, and older than the window. These are replays, or a clock was wrong.",
		scheme.FutureTimestamp:    "The signature is genuine, and from the future. A clock was wrong.",
		scheme.UnexpectedValue:    "The signature is genuine, and a field does not hold what expect pins.",
	}[scheme.Reason(reason)]
}

func showRejection(v *visit) (api.Rejection, error) {
	return get[api.Rejection](v, "rejections/"+v.segment("id"), nil)
}

type recoverPage struct {
	api.Outcome
	Filter url.Values
}

func recoveryParams(v *visit) url.Values { return v.params("source", "reason", "id", "clock_error") }

func previewRecovery(v *visit) (recoverPage, error) {
	params := recoveryParams(v)
	params.Set("dry_run", "true")
	outcome, err := post[api.Outcome](v, "rejections/recover", params)
	return recoverPage{outcome, recoveryParams(v)}, err
}

func recoverRejections(v *visit) (string, error) {
	o, err := post[api.Outcome](v, "rejections/recover", recoveryParams(v))
	return fmt.Sprintf("Recovered %s. Already known: %d. Still refused: %d.", plural(o.Recovered, "event", "events"), o.Duplicates, o.Refused), err
}
