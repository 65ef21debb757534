//go:build linux

package torture

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
)

// serveAPI serves the provider's books as Stripe's API would. The package providermock checks the requests' details.
func (p *provider) serveAPI() *link {
	mux, r := http.NewServeMux(), p.record
	handle := func(pattern string, answer func(*http.Request) string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
			if status := p.failure.Load(); status != 0 {
				w.Header().Set("Retry-After", "1")
				w.WriteHeader(int(status))
				return
			}
			var body string
			p.lookups.Add(1)
			if r.note(func() { body = answer(request) }); body == "" {
				w.WriteHeader(http.StatusNotFound)
				body = `{"error":{"code":"resource_missing"}}`
			}
			_, _ = io.WriteString(w, body) // The gateway may have been killed.
		})
	}
	list := func(items []string, more bool) string {
		return fmt.Sprintf(`{"object":"list","has_more":%t,"data":[%s]}`, more, strings.Join(items, ","))
	}
	handle("GET /{source}/v1/payment_intents/{id}", func(request *http.Request) string {
		if o := r.orderOf[request.PathValue("id")]; o != nil {
			return o.answer()
		}
		return ""
	})
	handle("GET /{source}/v1/disputes", func(request *http.Request) string {
		if o := r.orderOf[request.FormValue("payment_intent")]; o != nil && o.dispute != "" {
			return list([]string{o.disputeObject()}, false)
		}
		return list(nil, false)
	})
	// The newest comes first.
	handle("GET /{source}/v1/payment_intents", func(request *http.Request) string {
		since, _ := strconv.ParseInt(request.FormValue("created[gte]"), 10, 64) // Without it, all are listed.
		orders, items := r.orders, []string{}
		if i := slices.Index(orders, r.orderOf[request.FormValue("starting_after")]); i >= 0 {
			orders = orders[:i]
		}
		for _, o := range slices.Backward(orders) {
			if o.created.Unix() < since {
				break
			}
			if o.source != request.PathValue("source") {
				continue
			}
			if len(items) == 100 {
				return list(items, true)
			}
			items = append(items, o.answer())
		}
		return list(items, false)
	})
	server := httptest.NewServer(mux)
	p.t.Cleanup(server.Close)
	return newLink(p.t, server.Listener.Addr().String())
}
