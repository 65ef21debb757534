// Package console serves the operator's pages. Like the commands, it is a client of the admin API, and it can do
// nothing that they cannot.
package console

import (
	"embed"
	"net/http"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/spec"
)

//go:embed pages static
var files embed.FS

// A Server serves the admin API in this process.
type Server interface {
	ServeAs(access.Caller, http.ResponseWriter, *http.Request)
	ProblemOf(error) api.Problem
}

type console struct {
	server      Server
	gate        *access.Gate
	submissions Submissions
}

// routes returns the pages and forms that need a session.
func routes() map[string]handler {
	return map[string]handler{
		"GET /{$}":     page("overview", "Overview", overview),
		"GET /takings": page("takings", "Takings", showTakings),
		"GET /search":  page("search", "Search", findExact),

		"GET /events":                 page("events", "Events", listEvents),
		"GET /events/{id}":            page("event", "Event", showEvent),
		"GET /events/{id}/payload":    downloadPayload,
		"GET /events/export":          export,
		"GET /events/redeliver":       page("redeliver", "Redeliver", previewRedelivery),
		"POST /events/redeliver":      action(redeliver),
		"POST /events/{id}/redeliver": action(redeliverEvent),
		"POST /events/{id}/discard":   action(discardEvent),
		"POST /events/{id}/dismiss":   action(discardSuspects),
		"POST /events/{id}/erase":     action(eraseEvent),
		"GET /erase":                  page("erase", "Erase", previewErasure),
		"POST /erase":                 action(eraseCounted),

		"GET /payments":               page("payments", "Payments", search[api.Payments]("payments", paymentFilters()...)),
		"GET /payments/{ref}":         page("payment", "Payment", showPayment),
		"POST /payments/{ref}/settle": action(settlePayment),
		"POST /payments/{ref}/accept": action(acceptPayment),
		"POST /payments/{ref}/ask":    action(askProvider),
		"GET /review":                 page("review", "Review", listReviews),
		"GET /orders":                 page("order", "Order", showOrder),
		"GET /orders/{id}":            page("order", "Order", showOrder),

		"GET /rejections":          page("rejections", "Rejections", listRejections),
		"GET /rejections/{id}":     page("rejection", "Rejection", fetch[api.Rejection]("rejections/{id}")),
		"GET /rejections/recover":  page("recover", "Recover", previewRecovery),
		"POST /rejections/recover": action(recoverRejections),

		"GET /keys":          page("keys", "Keys", listKeys),
		"GET /keys/rotation": page("rotation", "Rotate a key", guideRotation),
		"POST /keys/rotate":  action(rotateKey),
		"POST /keys/extend":  action(changeKey("extend", "The key's expiry was changed.", "grace", "forever", "if_ends")),
		"POST /keys/retire":  action(changeKey("retire", "The key is retired.", "force")),
		"POST /keys/undo":    action(changeKey("undo", "The rotation is undone.", "force")),

		"POST /destinations/{source}/{name}/remove": action(removeDestination),

		"GET /sources":                  page("sources", "Sources", fetch[api.Sources]("sources")),
		"POST /sources/{source}/{verb}": action(holdSource),
		"GET /alerts":                   page("alerts", "Alerts", listAlerts),
		"GET /alerts/{id}":              page("alert", "Alert", showAlert),
		"GET /audit":                    page("audit", "Audit log", listAudit),
		"POST /audit/dismiss-restore":   action(dismissRestore),
	}
}

// New returns the console, which expects to be at the root of its address.
func New(server Server, gate *access.Gate, submissions Submissions) http.Handler {
	c := &console{server, gate, submissions}
	mux := http.NewServeMux()
	for pattern, serve := range routes() {
		mux.Handle(pattern, c.signedIn(guardForSupport(pattern, serve)))
	}
	mux.HandleFunc("/", c.noSuchPage)
	mux.HandleFunc("GET /sign-in", c.askToSignIn)
	mux.HandleFunc("GET "+spec.OIDCPath, c.signInAtIssuer)
	mux.HandleFunc("POST /sign-in", c.signIn)
	mux.HandleFunc("POST /sign-out", c.signOut)
	mux.Handle("GET /static/{name}", http.FileServerFS(files))
	protected := http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(mux), 2*api.MaxKeyBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		protected.ServeHTTP(w, r)
	})
}

// Pages show untrusted text. Even if a browser read some of it as markup, it could not run, load or send anything.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
