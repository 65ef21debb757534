package console

import (
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

type eventsPage struct {
	listPage[api.Page]
	// Exact holds what has the text of a plain search as an id. If that took too long, ExactIsLate is set instead, and
	// the page's script fetches it.
	Exact       *api.Matches
	ExactIsLate bool
	// IsLaterPage is set if the reader has left the first page, which may have had results.
	IsLaterPage bool
}

// Narrowing names the filters, apart from the text, that leave events out.
func (p eventsPage) Narrowing() string {
	var filters []string
	for _, name := range eventFilters() {
		if name != "q" && p.Filter.Has(name) {
			filters = append(filters, strings.ReplaceAll(name, "_", " ")+" “"+p.Filter.Get(name)+"”")
		}
	}
	return strings.Join(filters, ", ")
}

func listEvents(req *request) (p eventsPage, err error) {
	given := req.params(append(listFilters(), "cursor")...)
	p.IsLaterPage = given.Has("cursor") && !req.isForPart()
	if len(given) == 1 && given.Has("q") && !req.isForPart() {
		// The index answers at once, except while it is being filled after an upgrade.
		quick, cancel := req.limitedTo(500 * time.Millisecond)
		defer cancel()
		if exact, err := findExact(quick); err == nil {
			p.Exact = &exact
		}
		p.ExactIsLate = p.Exact == nil
	}
	p.listPage, err = search[api.Page]("events", listFilters()...)(req)
	return p, err
}

func findExact(req *request) (api.Matches, error) {
	return get[api.Matches](req, "search", req.params("q"))
}

// matched says why something is among the results of a search.
func matched(m model.Match) string {
	return map[model.Match]string{
		model.MatchID:          "Postern's id",
		model.MatchEventID:     "event id",
		model.MatchOrderID:     "order id",
		model.MatchPaymentID:   "payment id",
		model.MatchObjectID:    "object id",
		model.MatchTransaction: "transaction",
		model.MatchText:        "text match",
	}[m]
}
