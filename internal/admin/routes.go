package admin

import (
	"net/http"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

// A route is one operation. The OpenAPI document is generated from the routes.
type route struct {
	// pattern is a method, and a path below /api/v1/.
	pattern string
	name    string
	handler
	options
	// params lists the parameters of the query string, by their keys in allParams. A final ! marks a required one.
	params  string
	summary string
}

type options uint8

const (
	// upToDate first stores this node's counts and rejections, and loads any new key.
	upToDate options = 1 << iota
	// takesKey marks a request whose body is an [api.NewKey].
	takesKey
	// privileged marks a GET that a read-only token may not make.
	privileged
	// readsMoney first reads the new events into payments.
	readsMoney
	// forApps marks the only routes that an app's token may use.
	forApps
	// takesOrder marks a request whose body is an [api.NewOrder].
	takesOrder
	// takesLog marks a request whose body is an [api.SavedLog].
	takesLog
)

func (r route) needsOperator() bool {
	return !strings.HasPrefix(r.pattern, http.MethodGet) || r.options&privileged != 0
}

func (s *Server) routes() []route {
	const (
		paging     = " limit cursor"
		events     = "q source type object_id event_id destination state since until"
		rejections = "reason remote_addr q since until"
		money      = "order_id order_scope:filter outcome flag review conflict paid_twice"
		period     = " since:dated until:dated tz"
		holder     = "source api client"
		newKey     = holder + " group not_before not_after algorithm strict"
	)
	return []route{
		{"GET status", "getStatus", returns(s.showStatus), upToDate, "", "Show nodes, sources and firing alerts"},
		{"GET traffic", "getTraffic", returns(s.showTraffic), upToDate, "range",
			"Show requests, use of keys and acknowledgement times, over time"},

		{"GET events", "listEvents", returns(s.listEvents), 0, events + " suspects messages replayed_since" + paging + " within",
			"List events, newest first"},
		{"GET events/export", "exportEvents", streams[api.Event]("application/jsonl", s.exportEvents), 0,
			events + " suspects messages", "Export events with their payloads and attempts, newest first, one per line"},
		{"GET events/{id}", "getEvent", returns(s.showEvent), upToDate, "",
			"Show one event, by Postern's id or the provider's id"},
		{"POST events/redeliver", "redeliverEvents", returns(s.redeliverSet), 0,
			events + " suspects:deliver all dry_run if_match:count force", "Queue the matching events again"},
		{"POST events/{id}/redeliver", "redeliverEvent", returns(s.redeliverOne), 0,
			"destination:list state variant suspects:deliver dry_run if_match:count force", "Queue one event again"},
		{"POST events/discard", "discardSuspects", returns(s.discardSuspects), 0,
			events + " suspects:discard! dry_run if_match:count reason:why", "Discard the suspect duplicates of the matching events"},
		{"POST events/{id}/discard", "discardEvent", returns(s.discardEvent), 0,
			"destination:list pending variant:discard suspects:discard if_match:count reason:why",
			"Discard an event's dead letters, its pending deliveries or its suspect duplicates"},
		{"POST events/{id}/erase", "eraseEvent", returns(s.eraseEvent), upToDate, "reason:why dry_run if_match:count",
			"Erase a completed event's payload, with its variants, copies and refused requests, and keep its dedupe key"},
		{"POST events/erase", "eraseEvents", returns(s.eraseSet), upToDate | readsMoney,
			"payment source kind ref:erase order order_scope:erase reason:why dry_run if_match:count",
			"Erase the payloads of a payment or an order, with their variants, copies and refused requests"},

		{"GET destinations", "listDestinations", returns(s.listDestinations), 0, "",
			"List each destination's backlog and dead letters"},
		{"DELETE destinations/{source}/{name}", "removeDestination", returns(s.removeDestination), 0, "force",
			"Remove the queue of a destination that is not configured"},

		{"GET sources", "listSources", returns(s.listSources), upToDate, "", "List each source's state and traffic"},
		{"POST sources/{source}/pause", "pauseSource", s.setHold(model.Paused, true), 0, "destination for reason:why",
			"Pause deliveries"},
		{"POST sources/{source}/resume", "resumeSource", s.setHold(model.Paused, false), 0, "destination if_match:hold",
			"Resume deliveries after a pause or a 410"},
		{"POST sources/{source}/quarantine", "quarantineSource", s.setHold(model.Quarantined, true), 0,
			"for reason:why", "Hold deliveries, and raise an alert"},
		{"POST sources/{source}/release", "releaseSource", s.setHold(model.Quarantined, false), 0, "if_match:hold",
			"End a quarantine"},

		{"GET payments", "listPayments", returns(s.listPayments), readsMoney,
			"source object_id kind status state:payment " + money + period + paging + " within", "List payments, newest first"},
		{"GET payments/{id}", "getPayment", returns(s.showPayment), readsMoney, "source kind ref",
			"Show one payment's amounts and timeline, by its payment_id or object_id"},
		{"POST payments/{id}/settle", "settlePayment", returns(s.settlePayment), readsMoney,
			"status! source kind ref force:status announce if_match:payment", "Give a payment its final status, or correct that"},
		{"POST payments/{id}/accept", "acceptPayment", returns(s.acceptPayment), readsMoney,
			"reason:why! source kind ref announce if_match:payment", "End a payment's review, so that it counts as paid"},
		{"POST payments/{id}/ask", "askProvider", returns(s.askProvider), readsMoney, "source kind ref",
			"Ask the provider's API about a payment now, and wait some seconds for the answer"},
		{"POST payments/sync", "syncPayments", returns(s.syncPayments), readsMoney,
			"source! since:sync! tz page dry_run:sync announce restate",
			"Add and update the payments on one page of the provider's list. After a 503 with Retry-After, ask for it again"},
		{"GET orders/{id}", "getOrder", returns(s.showOrder), readsMoney | forApps, "order_scope timeline",
			"Show an order's outcome and its payments"},
		{"PUT orders/{id}", "registerOrder", returns(s.registerOrder), readsMoney | forApps | takesOrder, "order_scope",
			"Register the amount that an order expects"},
		{"GET search", "search", returns(s.search), readsMoney, "q:id!",
			"Find the orders, payments and events that have an id"},
		{"GET reports/payments", "getPaymentReport", returns(s.showReport), readsMoney,
			"since:dated! until:dated tz by_day source within:report", "Sum up payments by source, kind, outcome and currency"},

		{"GET rejections", "listRejections", returns(s.listRejections), upToDate, "source " + rejections + paging,
			"List rejected requests, newest first"},
		{"GET rejections/causes", "listCauses", returns(s.listCauses), upToDate,
			"source reason remote_addr since until examine", "Count rejected requests by source and reason, and find their causes"},
		{"GET rejections/{id}", "getRejection", returns(s.showRejection), 0, "", "Explain one rejected request"},
		{"POST rejections/recover", "recoverRejections", returns(s.recoverRejections), upToDate,
			"source! " + rejections + " id:rejection clock_error dry_run if_match:recovery",
			"Accept the rejected requests that verify with the current keys"},

		{"GET keys", "listKeys", returns(s.listKeys), upToDate, holder,
			"List keys, with their traffic and whether each is safe to retire"},
		{"POST keys", "addKey", s.addKey(false), takesKey, newKey + " id:key!", "Store a key"},
		{"POST keys/rotate", "rotateKey", s.addKey(true), takesKey, newKey + " id:key grace",
			"Store a key, and set when the other keys of its group expire"},
		{"POST keys/extend", "extendKey", changesKeys(s.extendKey), 0, holder + " id:key! grace forever if_ends",
			"Change when a key expires"},
		{"POST keys/retire", "retireKey", changesKeys(s.retireKey), upToDate, holder + " id:key! force",
			"Stop accepting a key permanently, and erase it if it is stored"},
		{"POST keys/undo", "undoRotation", changesKeys(s.undoRotation), upToDate, holder + " id:key! force",
			"Retire the newest key of a group, and take back the end that its rotation gave to the key before it"},
		{"POST keys/reseal", "resealKeys", returns(s.resealKeys), 0, "",
			"Encrypt every stored key under the first master key"},

		{"GET alerts", "listAlerts", returns(s.listAlerts), 0, "all:alerts" + paging,
			"List alerts, newest first, and the health of their channels"},
		{"GET alerts/{id}", "getAlert", returns(s.showAlert), 0, "", "Show one alert, firing or resolved"},
		{"GET audit", "listAudit", returns(s.listAudit), 0,
			"actor action q:audit source since:audit until:audit" + paging + " within", "List the audit log, newest first"},
		{"POST audit/repeat", "repeatAudit", returns(s.repeatLog), upToDate | takesLog, "dry_run if_match:count",
			"After a restore, repeat the retirements and erasures in a saved audit log"},
		{"POST audit/dismiss-restore", "dismissRestore", returns(s.dismissRestore), 0, "reason:why!",
			"End the alert store_restored, and repeat nothing"},
		{"GET backup", "getBackup", streams[[]byte]("application/vnd.sqlite3", s.backUp), privileged, "",
			"Download a consistent copy of a SQLite store"},
		{"GET openapi.json", "getOpenAPI", streams[[]byte]("application/vnd.oai.openapi+json", serveOpenAPI), 0, "",
			"Download this document"},
	}
}
