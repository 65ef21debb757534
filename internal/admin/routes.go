package admin

import (
	"net/http"
	"strings"

	"github.com/postern/postern/internal/model"
)

// A route is one operation. The OpenAPI document is made from these.
type route struct {
	// pattern is a method, and a path below /api/v1/.
	pattern string
	name    string
	summary string
	// params names those of the query string. One that ends in ! is needed.
	params string
	handler
	options
}

type options uint8

const (
	// upToDate first writes what this node has gathered, and takes up any new key.
	upToDate options = 1 << iota
	// takesKey is for a request whose body is a [NewKey].
	takesKey
	// privileged is for a read that a read-only token may not make.
	privileged
)

func (r route) needsOperator() bool {
	return !strings.HasPrefix(r.pattern, http.MethodGet) || r.options&privileged != 0
}

func (a *API) routes() []route {
	const (
		paging     = " limit cursor"
		events     = "q source type object_id event_id destination state since until"
		rejections = "reason remote_addr q since until"
		holder     = "source api client"
		newKey     = holder + " group not_before not_after algorithm"
	)
	return []route{
		{"GET status", "getStatus", "Nodes and their clocks, sources, and the alerts that are firing", "", returns(a.showStatus), upToDate},
		{"GET traffic", "getTraffic", "Requests, keys' use and times to acknowledge, step by step", "range", returns(a.showTraffic), upToDate},

		{"GET events", "listEvents", "Events, newest first", events + " suspects" + paging + " within", returns(a.listEvents), 0},
		{"GET events/export", "exportEvents", "Events with their payloads and attempts, newest first, one a line", events + " suspects",
			streams[Event]("application/jsonl", a.exportEvents), 0},
		{"GET events/{id}", "getEvent", "One event, by our id or the provider's", "", returns(a.showEvent), upToDate},
		{"POST events/redeliver", "redeliverEvents", "Queue again the events that match", events + " suspects:deliver all dry_run force",
			returns(a.redeliverSet), 0},
		{"POST events/{id}/redeliver", "redeliverEvent", "Queue one event again", "destination state variant suspects:deliver dry_run force",
			returns(a.redeliverOne), 0},
		{"POST events/discard", "discardSuspects", "Give up the suspect duplicates of the events that match",
			events + " suspects:discard! dry_run reason:why", returns(a.discardSuspects), 0},
		{"POST events/{id}/discard", "discardEvent", "Give up an event's dead letters, or else its suspect duplicates",
			"variant:discard suspects:discard reason:why", returns(a.discardEvent), 0},
		{"POST events/{id}/erase", "eraseEvent", "Erase a settled event's payload, and keep its identity", "reason:why", returns(a.eraseEvent), 0},

		{"GET destinations", "listDestinations", "Each queue's backlog and dead letters", "", returns(a.listDestinations), 0},
		{"DELETE destinations/{source}/{name}", "removeDestination", "End the queue of a destination that is not configured", "force", returns(a.removeDestination), 0},

		{"GET sources", "listSources", "Each source's state and recent traffic", "", returns(a.listSources), upToDate},
		{"POST sources/{source}/pause", "pauseSource", "Hold deliveries", "destination for reason:why", returns(a.hold(model.Paused)), 0},
		{"POST sources/{source}/resume", "resumeSource", "End a pause, or the hold after a 410", "destination", returns(a.lift(model.Paused)), 0},
		{"POST sources/{source}/quarantine", "quarantineSource", "Hold deliveries, with an alert", "for reason:why", returns(a.hold(model.Quarantined)), 0},
		{"POST sources/{source}/release", "releaseSource", "End a quarantine", "", returns(a.lift(model.Quarantined)), 0},

		{"GET payments", "listPayments", "Payments, newest first", "source object_id kind status state:payment" + paging + " within", returns(a.listPayments), 0},
		{"GET payments/{id}", "getPayment", "One payment's timeline, by its object_id", "source kind ref", returns(a.showPayment), 0},
		{"POST payments/{id}/settle", "settlePayment", "Record an open payment's end", "status! source kind ref", returns(a.settlePayment), 0},

		{"GET rejections", "listRejections", "Refused requests, newest first", "source " + rejections + paging, returns(a.listRejections), upToDate},
		{"GET rejections/causes", "listCauses", "Refused requests, counted by source and reason", "", returns(a.listCauses), upToDate},
		{"GET rejections/{id}", "getRejection", "One refused request, explained", "", returns(a.showRejection), 0},
		{"POST rejections/recover", "recoverRejections", "Admit the refused requests that today's keys verify",
			"source! " + rejections + " id:rejection clock_error dry_run", returns(a.recoverRejections), upToDate},

		{"GET keys", "listKeys", "Keys, with their traffic and whether each is safe to retire", holder, returns(a.listKeys), upToDate},
		{"POST keys", "addKey", "Store a key", newKey + " id:key!", returns(a.addKey), takesKey},
		{"POST keys/rotate", "rotateKey", "Store a key, and give the others an end", newKey + " id:key grace", returns(a.rotateKey), takesKey},
		{"POST keys/extend", "extendKey", "Move a key's end", holder + " id:key! grace forever", returns(a.extendKey), 0},
		{"POST keys/retire", "retireKey", "End a key for good, and erase it if it is stored", holder + " id:key! force", returns(a.retireKey), upToDate},
		{"POST keys/reseal", "resealKeys", "Encrypt every stored key under the first master key", "", returns(a.resealKeys), 0},

		{"GET alerts", "listAlerts", "Alerts, newest first", "all:alerts" + paging, returns(a.listAlerts), 0},
		{"GET audit", "listAudit", "The audit log, newest first", paging, returns(a.listAudit), 0},
		{"GET backup", "getBackup", "A consistent copy of a SQLite store", "", streams[[]byte]("application/vnd.sqlite3", a.backUp), privileged},
		{"GET openapi.json", "getOpenAPI", "This document", "", streams[[]byte]("application/vnd.oai.openapi+json", serveOpenAPI), 0},
	}
}
