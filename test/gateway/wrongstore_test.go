package gateway_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestWrongStore(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"restored": testRestoreKeepsIDs, "damaged": testDamageIsRepaired, "damaged and given up": testDamageCanBeGivenUp,
		"damaged payment": testDamagedPaymentIsRepaired, "damaged id": testDamagedIDCanBeGivenUp, "damaged " +
			"variant": testDamagedVariantIsRefused,
		"clock set back": testClockSetBack, "refused configuration": testRefusedConfigurationChangesNothing,
	})
}

func testRestoreKeepsIDs(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	r := start(t, b.setting()+"sources: {first: {provider: generic, "+keys+"}}\n")
	r.stop()
	for _, store := range []backend{b, b.backUp()} {
		r.write(store.setting() + source("provider: generic", keys, to(app, "")))
		r.run()
		r.accepts(`{"event_id":"e1"}`)
		r.settled(model.Delivered, 1)
		r.stop()
	}
	if got := app.Await(2); got[0].ID() != got[1].ID() {
		t.Errorf("the id was %s, and after the restore it is %s", got[0].ID(), got[1].ID())
	}
}

func charge(name string) string { return `{"event_id":"` + name + `","type":"paid","amount":"100.00"}` }

// queued starts a gateway whose store has these charges waiting, and returns their ids.
func queued(b backend, app *apptest.App, names ...string) (r *rig, ids map[string]string) {
	r, ids = start(b.t, b.setting()+source("provider: generic", keys, to(app, ""))), map[string]string{}
	ask[api.Holding](r, "POST sources/shop/pause")
	for _, name := range names {
		r.accepts(charge(name))
		ids[name] = r.event(name).ID
	}
	return r, ids
}

func testDamageIsRepaired(t *testing.T, b backend) {
	const event = `(SELECT seq FROM @events WHERE event_id = $1)`
	app := apptest.New(t, nil)
	names := []string{"body", "header", "type", "no payload", "no record"}
	r, ids := queued(b, app, append(names, "whole")...)
	changed := []byte(strings.Replace(charge("body"), "100", "900", 1))
	b.exec(`UPDATE @payloads SET body = $1 WHERE event = (SELECT seq FROM @events WHERE event_id = 'body')`, changed)
	b.exec(`UPDATE @payloads SET header = '{"a' WHERE event = `+event, "header")
	b.exec(`UPDATE @events SET type = 'refunded' WHERE event_id = $1`, "type")
	b.exec(`DELETE FROM @payloads WHERE event = `+event, "no payload")
	b.exec(`DELETE FROM @events WHERE event_id = $1`, "no record")
	ask[api.Holding](r, "POST sources/shop/resume")

	for _, e := range r.settled(model.Dead, len(names)) {
		if r.event(e.ID).Damage == "" {
			t.Errorf("%s is not shown as damaged", e.EventID)
		}
	}
	r.settled(model.Delivered, 1)
	r.fires("event_damaged")
	testenv.Eventually(t, "advice to repair them, and not to redeliver them", func() bool {
		return strings.Contains(r.fires("dead_letters").NextStep, "must be repaired first")
	})
	ask[api.Redelivery](r, "POST events/redeliver?state=dead")
	r.settled(model.Dead, len(names))
	if got := app.Received(); len(got) != 1 {
		t.Fatalf("the app got %+v, want the whole event alone", got)
	}

	for _, name := range names {
		r.post(generic(secret, now(time.Minute), charge(name)), charge(name)).Want(t, http.StatusOK, "duplicate")
	}
	r.settled(model.Delivered, len(ids))
	got := map[string]string{}
	for _, delivery := range app.Received() {
		got[delivery.ID()] += delivery.Body
	}
	for name, id := range ids {
		if got[id] != charge(name) {
			t.Errorf("%s: the app got %q under its id", name, got[id])
		}
	}
	testenv.Eventually(t, "no alerts", func() bool { return len(ask[api.Alerts](r, "GET alerts").Alerts) == 0 })
}

func testDamageCanBeGivenUp(t *testing.T, b backend) {
	r, ids := queued(b, apptest.New(t, nil), "e1")
	b.exec(`UPDATE @payloads SET header = '{"a'`)
	ask[api.Holding](r, "POST sources/shop/resume")
	r.settled(model.Dead, 1)
	testenv.Contains(t, r.event("e1").Damage, "headers")
	ask[api.Event](r, "POST events/"+ids["e1"]+"/discard")
	if e := ask[api.Event](r, "POST events/"+ids["e1"]+"/erase"); e.State != model.Dropped || e.ErasedAt.IsZero() {
		t.Errorf("got %+v", e)
	}
}

func testDamagedPaymentIsRepaired(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	r := start(t, b.setting()+source("provider: generic", keys, "object_id: order", to(app, "")))
	ask[api.Holding](r, "POST sources/shop/pause")
	damages := map[string]string{
		"name":     `UPDATE @objects SET name = 'another' WHERE name = $1`,
		"row":      `DELETE FROM @objects WHERE name = $1`,
		"sequence": `UPDATE @events SET sequence = 7 WHERE event_id = $1`,
		"rank":     `UPDATE @events SET rank = 7 WHERE event_id = $1`,
		"trace":    `UPDATE @events SET trace_id = 'x' WHERE event_id = $1`,
		"erased":   `UPDATE @events SET erased_at = 1 WHERE event_id = $1`,
	}
	body := func(name string) string { return `{"event_id":"` + name + `","order":"` + name + `"}` }
	for name := range damages {
		r.accepts(body(name))
	}
	for name, damage := range damages {
		b.exec(damage, name)
	}
	ask[api.Holding](r, "POST sources/shop/resume")
	r.settled(model.Dead, len(damages))
	for name := range damages {
		r.post(generic(secret, now(time.Minute), body(name)), body(name)).Want(t, http.StatusOK, "duplicate")
	}
	r.settled(model.Delivered, len(damages))
	for _, got := range app.Received() {
		if body(got.Header.Get("Postern-Object")) != got.Body || got.Header.Get("Postern-Sequence") != "1" {
			t.Errorf("the app got %+v", got)
		}
	}
}

func testDamagedIDCanBeGivenUp(t *testing.T, b backend) {
	r, _ := queued(b, apptest.New(t, nil), "e1")
	b.exec(`UPDATE @events SET digest = $1`, []byte("sixteen bytes ok"))
	ask[api.Holding](r, "POST sources/shop/resume")
	id := r.settled(model.Dead, 1)[0].ID
	testenv.Contains(t, r.event(id).Damage, "checksum")
	ask[api.Event](r, "POST events/"+id+"/discard")
	ask[api.Event](r, "POST events/"+id+"/erase")
}

func testDamagedVariantIsRefused(t *testing.T, b backend) {
	r := startMerging(b, "attempt", 1)
	b.exec(`UPDATE @variants SET facts = replace(facts, '"type":""', '"type":"paid"')`)
	testenv.Contains(t, fails(r.rig, "POST events/"+r.first+"/redeliver?variant=1"), "damaged")
}

// A long payload lies in a chain of pages, each of which starts with the next one's number.
func TestBrokenPageSparesOtherEvents(t *testing.T) {
	t.Parallel()
	b, app := backend{t: t, location: filepath.Join(t.TempDir(), "inbox.db")}, apptest.New(t, nil)
	r, _ := queued(b, app, "e1")
	filling := strings.Repeat("z", 40_000)
	r.accepts(`{"event_id":"long","text":"` + filling + `"}`)
	r.accepts(charge("e2"))
	r.stop()
	file := testenv.Must(os.ReadFile(b.location))(t)
	pageSize := int(binary.BigEndian.Uint16(file[16:]))
	for page := range slices.Chunk(file, pageSize) {
		if string(page[4:]) == filling[:pageSize-4] {
			binary.BigEndian.PutUint32(page, 1<<30)
		}
	}
	testenv.Check(t, os.WriteFile(b.location, file, 0o600))
	r.run()
	ask[api.Holding](r, "POST sources/shop/resume")
	r.settled(model.Delivered, 2)
	id := r.settled(model.Dead, 1)[0].ID
	testenv.Contains(t, r.event(id).Remedy(), "Restore a backup")
	ask[api.Event](r, "POST events/"+id+"/discard")
	r.stop()
	r.write(b.setting() + "retention: 1ms\n" + source("provider: generic", keys, to(app, "")))
	r.run()
	testenv.Eventually(t, "the others to be pruned", func() bool { return len(r.events("")) == 1 })
}

func TestDigitChangedInTheFile(t *testing.T) {
	t.Parallel()
	b, app := backend{t: t, location: filepath.Join(t.TempDir(), "inbox.db")}, apptest.New(t, nil)
	r, _ := queued(b, app, "e1")
	r.stop()
	file := testenv.Must(os.ReadFile(b.location))(t)
	testenv.Check(t, os.WriteFile(b.location, bytes.ReplaceAll(file, []byte(`"100.00"`), []byte(`"900.00"`)), 0o600))
	r.run()
	ask[api.Holding](r, "POST sources/shop/resume")
	r.fires("event_damaged")
	r.post(generic(secret, now(time.Minute), charge("e1")), charge("e1")).Want(t, http.StatusOK, "duplicate")
	if r.settled(model.Delivered, 1); app.Received()[0].Body != charge("e1") {
		t.Errorf("the app got %+v", app.Received())
	}
}

func testClockSetBack(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	r, _ := queued(b, app, "e1", "e2")
	if b.server != nil {
		b.exec(`CREATE OR REPLACE FUNCTION @now() RETURNS bigint LANGUAGE sql
			AS 'SELECT floor(date_part(''epoch'', clock_timestamp() - interval ''1 hour'') * 1000)::bigint'`)
	} else {
		// SQLite has this machine's clock, so the past is moved instead.
		r.stop()
		b.exec(`UPDATE @queue SET due_at = due_at + 3600000`)
		r.run()
	}
	ask[api.Holding](r, "POST sources/shop/resume")
	r.settled(model.Delivered, 2)
}

func testRefusedConfigurationChangesNothing(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	good := b.setting() + master("a") + source("provider: generic", keys, to(app, ""))
	bad := b.setting() + master("b") + source("provider: generic", keys, fmt.Sprintf(
		"deliver: [{name: app, url: %[1]q, secret: %[2]q, types: other}, {name: added, url: %[1]q, secret: "+
			"%[2]q}]", app.URL, apptest.Secret))
	r := start(t, good)
	testenv.Contains(t, r.adds("keys?source=shop&id=v2", "next"), "<nil>")
	testenv.Contains(t, fmt.Sprint(r.reload(bad)), "cannot be used")
	if b.server == nil {
		r.stop()
	}
	_, err := server.Open(t.Context(), testenv.Must(r.loader.Load())(t), server.Outputs{Log: r.logger()})
	testenv.Contains(t, fmt.Sprint(err), "cannot be used")
	if b.server == nil {
		r.write(good)
		r.run()
	}
	r.accepts("1")
	if got := r.settled(model.Delivered, 1)[0].Deliveries; len(got) != 1 {
		t.Errorf("the deliveries are %+v, want the one to the app", got)
	}
	if got := ask[api.Destinations](r, "GET destinations").Destinations; len(got) != 1 {
		t.Errorf("the destinations are %+v", got)
	}
}
