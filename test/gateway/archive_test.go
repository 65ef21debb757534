package gateway_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestStoredEvents(t *testing.T) {
	t.Parallel()
	server := testenv.NewPostgres(t)
	for name, test := range map[string]func(*testing.T, string){
		"search and export": testSearchAndExport, "erasure": testErasure, "answers fit the OpenAPI document": testAnswersFitOpenAPI,
	} {
		t.Run(name+" on SQLite", func(t *testing.T) { test(t, "") })
		t.Run(name+" on PostgreSQL", func(t *testing.T) { test(t, "store: "+server.Database(t)+"\n") })
	}
}

func testSearchAndExport(t *testing.T, store string) {
	r := start(t, store+source("provider: generic", keys, "event_id: id"))
	bodies := []string{`{"id":"evt_1","note":"100%_é"}`, "\xff\x00\x1b[2J\n100 x", `{"id":"evt_3","amount":0.10000000000000000001}`}
	for n := range 230 {
		bodies = append(bodies, fmt.Sprintf(`{"id":"order-%d"}`, n))
	}
	for _, body := range bodies {
		r.accepts(body)
	}
	for text, want := range map[string]int{"evt_1": 1, "100%25_%C3%A9": 1, "100%25": 1, "%25": 1, "100": 4, "%FF%00": 1,
		"EVT_1": 0, "'": 0, "order-22": 11, r.event("evt_3").ID: 1} {
		if got := len(r.events("q=" + text)); got != want {
			t.Errorf("%s finds %d, want %d", text, got, want)
		}
	}

	// However soon a search gives way, its pages hold each match once.
	found := map[string]int{}
	for cursor := ""; ; {
		page := ask[api.Page](r, "GET events?q=order-1&limit=7&within=1ns"+cursor)
		for _, e := range page.Events {
			found[e.EventID]++
		}
		if cursor = "&cursor=" + page.NextCursor; page.NextCursor == "" {
			break
		}
	}
	if len(found) != 111 || found["order-100"] != 1 {
		t.Errorf("the pages hold %v", found)
	}

	testenv.Contains(t, fails(r, "GET events/export?source=shpo"), "not found")
	testenv.Contains(t, fails(r, "POST events/redeliver?since=20270131"), "such as 2027-01-31")
	export := r.adminDo(http.MethodGet, "/api/v1/events/export", bearer(r.Token().Reveal()), "").Body
	var exported []string
	for line := range strings.Lines(export) {
		var e api.Event
		testenv.Check(t, json.Unmarshal([]byte(line), &e))
		exported = append([]string{string(e.Body)}, exported...)
	}
	if diff := cmp.Diff(bodies, exported); diff != "" {
		t.Errorf("the export (-want +got):\n%s", diff)
	}
}

func testErasure(t *testing.T, store string) {
	const personal = "someone@example.com"
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, d apptest.Received) {
		if strings.Contains(d.Body, personal) {
			http.Error(w, "no account for "+personal, http.StatusBadRequest)
		}
	})
	r := start(t, store+source("provider: generic", keys, "event_id: id", to(app, "retry: []")))
	body := `{"id":"1","email":"` + personal + `","pad":"` + strings.Repeat(personal, 500) + `"}`
	r.accepts(body)
	r.accepts(`{"id":"2"}`)
	r.repeats(generic(secret, now(time.Second), body+" "), body+" ", "duplicate")
	r.settled(model.Dead, 1)
	r.settled(model.Delivered, 1)
	testenv.Contains(t, fails(r, "POST events/1/erase"), "deliver or discard it first")
	testenv.Contains(t, fails(r, "POST events/2/discard"), "no dead letter")
	ask[api.Event](r, "POST events/1/discard")
	ask[api.Event](r, "POST events/1/erase?reason=ticket+7")

	r.repeats(generic(secret, now(2*time.Second), body), body, "duplicate")
	testenv.Contains(t, fails(r, "POST events/1/redeliver?force=true"), "erased")
	if set := ask[api.Redelivery](r, "POST events/redeliver?all=true&dry_run=true"); set.Deliveries != 1 {
		t.Errorf("a redelivery of all would be %+v", set)
	}
	if record := ask[api.Audit](r, "GET audit").Records[0]; record.Action != "events.erase" || record.Detail != "ticket 7" {
		t.Errorf("the latest record is %+v", record)
	}
	if e := r.event("1"); e.ErasedAt.IsZero() || len(e.Body)+len(e.Variants) != 0 || string(r.event("2").Body) != `{"id":"2"}` {
		t.Errorf("the event is %+v", e)
	}
	if export := r.adminDo(http.MethodGet, "/api/v1/events/export", bearer(r.Token().Reveal()),
		"").Body; strings.Contains(export, personal) {
		t.Error("the export has it")
	}
	if page := r.visit(r.signIn(r.Token().Reveal()), http.MethodGet, "/events/1/payload"); page.Status != http.StatusGone {
		t.Errorf("its download is a %d", page.Status)
	}
	r.wantNotOnDisk(personal)

	// Nothing is left to compare another body with, so it is kept until it too is erased.
	r.repeats(generic(secret, now(3*time.Second), body+"\n"), body+"\n", "duplicate")
	testenv.Contains(t, fails(r, "POST events/1/erase"), "it has a suspect duplicate")
	ask[api.Event](r, "POST events/1/discard?variant=1")
	if e := ask[api.Event](r, "POST events/1/erase"); len(e.Variants) != 0 {
		t.Errorf("the event is %+v", e)
	}
	r.wantNotOnDisk(personal)
}

func (r *rig) wantNotOnDisk(text string) {
	r.t.Helper()
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(filepath.Dir(r.file), "postern.db*")))(r.t) {
		if bytes.Contains(testenv.Must(os.ReadFile(file))(r.t), []byte(text)) {
			r.t.Errorf("%s has %s", filepath.Base(file), text)
		}
	}
}

// Small rows are moved between pages, which leaves copies behind.
func TestMovedRowsAreErased(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, "event_id: id"))
	body := func(n int) string {
		return fmt.Sprintf(`{"id":"%d","card":"CARD-%[1]d%s"}`, n, strings.Repeat(" ", 300))
	}
	for n := range 60 {
		r.accepts(body(n))
	}
	r.accepts(`{"id":"kept"}`)
	for n := range 60 {
		ask[api.Event](r, fmt.Sprintf("POST events/%d/erase", n))
	}
	r.wantNotOnDisk("CARD-")
	r.repeats(generic(secret, now(-time.Minute), body(7)), body(7), "duplicate")
	if got := string(r.event("kept").Body); got != `{"id":"kept"}` {
		t.Errorf("the other event is %q", got)
	}
}

func testAnswersFitOpenAPI(t *testing.T, store string) {
	app := apptest.New(t, nil)
	r := start(t, store+tokens+source("provider: generic", keys, "event_id: id", "object_id: id", "status: status", to(app, ""))+
		"  pulled: {provider: generic, "+keys+", "+pulledWith("")+"}\n")
	r.accepts(`{"id":"1","status":"new"}`)
	r.refuses(generic("wrong", now(0), "{}"), "{}", "bad_signature")
	r.settled(model.Delivered, 1)
	ask[api.Holding](r, "POST sources/shop/quarantine")
	r.acceptsSoon("pulled", "{}")

	type content struct {
		Content map[string]struct{ Schema jsonschema.Schema }
	}
	document := ask[struct {
		Paths      map[string]map[string]struct{ Responses map[string]content }
		Components struct{ Schemas map[string]*jsonschema.Schema }
	}](r, "GET openapi.json")
	checked := 0
	for path, methods := range document.Paths {
		for method, operation := range methods {
			answer := r.adminDo(strings.ToUpper(method), strings.NewReplacer("{id}", "1", "{source}",
				"shop").Replace(path), bearer(operatorToken), "")
			if name, isPull := strings.CutPrefix(path, "/pull/{source}/{name}/"); isPull {
				body := map[string]string{"ack": `{"receipts":["a"]}`, "nack": `{"receipts":[]}`}[name]
				if answer = r.do(http.MethodPost, "/pull/pulled/batch/"+name, bearer(pullToken), body); answer.Status != http.StatusOK {
					t.Errorf("%s answers %d", path, answer.Status)
				}
			}
			response, listed := operation.Responses[fmt.Sprint(answer.Status)]
			if !listed {
				response = operation.Responses["default"]
			}
			media, ok := response.Content[answer.Header.Get("Content-Type")]
			if !ok {
				t.Errorf("%s %s answers %d as %s", method, path, answer.Status, answer.Header.Get("Content-Type"))
			}
			if schema := document.Components.Schemas[filepath.Base(media.Schema.Ref)]; schema != nil {
				// An export has a value on each line.
				for values := json.NewDecoder(strings.NewReader(answer.Body)); values.More(); checked++ {
					var value any // JSON of any shape.
					testenv.Check(t, values.Decode(&value))
					if err := testenv.Must(schema.Resolve(nil))(t).Validate(value); err != nil {
						t.Errorf("%s %s: %v", method, path, err)
					}
				}
			}
		}
	}
	if checked < 30 {
		t.Errorf("only %d answers were checked", checked)
	}

	pass := r.signIn(operatorToken)
	for _, path := range append(consolePages, "/events/1", "/payments/1", "/rejections/1") {
		if page := r.visit(pass, http.MethodGet, path); page.Status != http.StatusOK {
			t.Errorf("%s: %d %s", path, page.Status, page.Body)
		}
	}
}
