package lookup

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme/money"
	"github.com/postern/postern/internal/yamlread"
)

// A pointer says where a callback or an answer names an object that is worth asking about.
type pointer struct {
	when money.Condition
	// parameter is set if the id is in the query, and not in the body.
	parameter   string
	id, account money.Text
}

func readPointers(v yamlread.Value) (pointers []pointer) {
	for _, item := range v.List() {
		o := item.Object("when", "id", "account")
		p := pointer{when: money.ReadCondition(o.Get("when")), account: money.ReadText(o.Get("account"))}
		id := o.Require("id", "say where the object's id is")
		if !id.IsMap() && strings.HasPrefix(id.Word(""), "query:") {
			p.parameter = strings.TrimPrefix(id.Word(""), "query:")
		} else {
			p.id = money.ReadText(id)
		}
		pointers = append(pointers, p)
	}
	return pointers
}

// errMalformedID means that a callback should name an object, and has no id of the right form.
var errMalformedID = errors.New("the id that the callback names is missing, or does not have the provider's form")

// CallbackHints returns the objects that a callback names, such as a refund and its payment. Anyone may have written the
// callback, so each request gets at most one. There are none if the callback is about something else.
func (a *API) CallbackHints(body money.Document, query url.Values) ([]payment.Hint, error) {
	return a.point(body, query, func(r *Request) []pointer { return r.hints })
}

// Hints is like [API.CallbackHints] for a signed event, which may be a batch that names several objects.
func (a *API) Hints(body money.Document) (hints []payment.Hint) {
	seen := map[payment.Hint]bool{}
	for _, r := range a.Requests {
		for _, p := range r.hints {
			if !p.when.Allows(body) {
				continue
			}
			ids, account := []string{p.id.In(body)}, p.account.In(body)
			if ids[0] == "" {
				ids = p.id.All(body)
			}
			for _, id := range ids {
				if h := (payment.Hint{Request: r.Name, Kind: r.Kind, ID: id, Account: account}); r.canAsk(h) && !seen[h] {
					seen[h], hints = true, append(hints, h)
				}
			}
		}
	}
	return hints
}

func (r *Request) canAsk(h payment.Hint) bool {
	return r.Takes(h.ID) && (h.Account == "" || IsAccount(h.Account))
}

// HasHints reports whether any callback can name an object.
func (a *API) HasHints() bool {
	return slices.ContainsFunc(a.Requests, func(r *Request) bool { return r.hints != nil })
}

// point takes the first pointer of each request that gives a usable id.
func (a *API) point(d money.Document, query url.Values, of func(*Request) []pointer) (hints []payment.Hint, err error) {
	for _, r := range a.Requests {
		for _, p := range of(r) {
			if !p.when.Allows(d) {
				continue
			}
			h := payment.Hint{Request: r.Name, Kind: r.Kind, ID: p.id.In(d), Account: p.account.In(d), MayBeOrder: r.asked.IsSet()}
			if given := query[p.parameter]; p.parameter != "" && len(given) == 1 {
				h.ID = given[0]
			}
			if r.canAsk(h) {
				hints = append(hints, h)
				break
			}
			err = errMalformedID
		}
	}
	if hints != nil {
		return hints, nil
	}
	return nil, err
}
