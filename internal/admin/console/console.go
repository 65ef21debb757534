// Package console serves the operator's pages. It is a client of the admin API,
// as the commands are, and can do nothing that they cannot.
package console

import (
	"embed"
	"net/http"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
)

//go:embed pages static
var files embed.FS

// A Server serves the admin API in this process.
type Server interface {
	ServeAs(access.Caller, http.ResponseWriter, *http.Request)
	ProblemOf(error) api.Problem
}

type console struct {
	server Server
	gate   *access.Gate
}

// New returns the console, which expects to be at the root of its address.
func New(server Server, gate *access.Gate) http.Handler {
	c, mux := &console{server, gate}, http.NewServeMux()
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}": page("overview", "Overview", "overview", overview),

		"GET /events":                 page("events", "Events", "events", listEvents),
		"GET /events/{id}":            page("event", "Event", "events", showEvent),
		"GET /events/{id}/payload":    downloadPayload,
		"GET /events/export":          c.export,
		"GET /events/redeliver":       page("redeliver", "Redeliver", "events", previewRedelivery),
		"POST /events/redeliver":      action(redeliverSet),
		"POST /events/{id}/redeliver": action(redeliverOne),
		"POST /events/{id}/discard":   action(changeEvent("discard", "Its dead letters were given up.")),
		"POST /events/{id}/dismiss":   action(discardSuspects),
		"POST /events/{id}/erase":     action(changeEvent("erase", "The payload was erased.")),

		"GET /payments":               page("payments", "Payments", "payments", listPayments),
		"GET /payments/{ref}":         page("payment", "Payment", "payments", showPayment),
		"POST /payments/{ref}/settle": action(settlePayment),

		"GET /rejections":          page("rejections", "Rejections", "rejections", listRejections),
		"GET /rejections/{id}":     page("rejection", "Rejection", "rejections", showRejection),
		"GET /rejections/recover":  page("recover", "Recover", "rejections", previewRecovery),
		"POST /rejections/recover": action(recoverRejections),

		"GET /keys":          page("keys", "Keys", "keys", listKeys),
		"GET /keys/rotation": page("rotation", "Rotate a key", "keys", guideRotation),
		"POST /keys/rotate":  action(rotateKey),
		"POST /keys/extend":  action(changeKey("extend", "grace", "The key's end was moved.")),
		"POST /keys/retire":  action(changeKey("retire", "force", "The key is retired.")),

		"GET /sources":                  page("sources", "Sources", "sources", listSources),
		"POST /sources/{source}/{verb}": action(holdSource),
		"GET /alerts":                   page("alerts", "Alerts", "alerts", listAlerts),
		"GET /audit":                    page("audit", "Audit log", "audit", listAudit),
	} {
		mux.Handle(pattern, c.signedIn(serve))
	}
	mux.HandleFunc("GET /sign-in", showSignIn)
	mux.HandleFunc("POST /sign-in", c.signIn)
	mux.HandleFunc("POST /sign-out", c.signOut)
	mux.Handle("GET /static/{name}", http.FileServerFS(files))
	return harden(http.NewCrossOriginProtection().Handler(mux))
}

// Pages show strangers' text. If any of it were ever read as markup, it could
// still run nothing, load nothing and send nothing.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const maxForm = 2 * api.MaxKeyBytes

func harden(next http.Handler) http.Handler {
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
			"Referrer-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		next.ServeHTTP(w, r)
	}), maxForm)
}
