package console

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/postern/postern/internal/admin/api"
)

// An erasePage shows the count of an erasure, and asks for its reason.
type erasePage struct {
	api.Erasure
	// What names the event, the payment or the order, and Link is the address of its page.
	What, Link string
	// IsRefused is set if an event that is still needed keeps the whole erasure from running.
	IsRefused bool
}

// callErase erases what the address names, or counts it.
func callErase(req *request, params url.Values) (p erasePage, err error) {
	named := req.r.URL.Query()
	if id := named.Get("event"); id != "" {
		e, err := post[api.Event](req, "events/"+api.Segment(id)+"/erase", params)
		if err != nil {
			return p, err
		}
		p = erasePage{Erasure: *e.Erasure, What: "event " + e.ID, Link: "/events/" + e.ID}
		for _, kept := range p.Kept {
			p.IsRefused = p.IsRefused || kept.ID == e.ID
		}
		return p, nil
	}
	// The ids are not trimmed, because a space may be part of one.
	for _, name := range []string{"payment", "ref", "order", "order_scope"} {
		if named.Get(name) != "" {
			params.Set(name, named.Get(name))
		}
	}
	p.What, p.Link = "payment "+named.Get("payment"), "/payments/"+url.PathEscape(named.Get("ref"))
	if id := named.Get("order"); id != "" {
		p.What, p.Link = "order "+id, orderLink(id, named.Get("order_scope"))
		if !params.Has("order_scope") {
			params.Set("order_scope", api.SharedScope)
		}
	}
	p.Erasure, err = post[api.Erasure](req, "events/erase", params)
	p.IsRefused = len(p.Kept) > 0
	return p, err
}

func previewErasure(req *request) (erasePage, error) {
	return callErase(req, url.Values{"dry_run": {"true"}})
}

var errNoReason = &api.Problem{Status: http.StatusBadRequest, Param: "reason", Detail: "reason must say why the payload is erased"}

const errAlreadyErased = warning("nothing was changed, because the payload was already erased")

func eraseCounted(req *request) (string, error) {
	params := req.params("reason", "if_match")
	if !params.Has("reason") {
		return "", errNoReason
	}
	p, err := callErase(req, params)
	switch {
	case isCountChanged(err):
		if now, err := previewErasure(req); err == nil && now.IsEmpty() {
			return "", errAlreadyErased
		}
		return "", errors.New("nothing was erased, because the count has changed. Check the new count below, and confirm it")
	case err != nil:
		return "", err
	case p.IsEmpty() && p.Remains == "":
		return "", errAlreadyErased
	}
	return describeErasure("Erased "+p.Counts()+".", p.Erasure)
}

func eraseEvent(req *request) (string, error) {
	params := req.params("reason")
	if !params.Has("reason") {
		return "", errNoReason
	}
	e, err := post[api.Event](req, "events/"+req.segment("id")+"/erase", params)
	switch {
	case err != nil:
		return "", err
	case e.Unchanged:
		return "", warning("nothing was changed, because the payload was already erased " + ago(e.ErasedAt))
	}
	return describeErasure("The payload was erased. In all: "+e.Erasure.Counts()+".", *e.Erasure)
}

func describeErasure(done string, e api.Erasure) (string, error) {
	switch {
	case len(e.Kept) > 0:
		return "", warning(done + " " + e.Kept[0].ID + " has a copy that is not erased, because " + e.Kept[0].Why)
	case e.Remains != "":
		return "", warning(done + " " + e.Remains)
	}
	return done, nil
}

func dismissRestore(req *request) (string, error) {
	d, err := post[api.RestoreDismissal](req, "audit/dismiss-restore", req.params("reason"))
	if d.Unchanged {
		return "", warning("nothing was changed, because the restore has already been dealt with")
	}
	return "The alert ends. Nothing was repeated.", err
}

func (p *alertPage) addRestore(*request) error {
	p.Restore = p.ResolvedAt.IsZero()
	return nil
}
