package store_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/testenv"
)

// An openVault keeps its one data key in plain text.
type openVault struct{}

func (openVault) NewKey([]model.DataKey) (model.DataKey, error) {
	return model.DataKey{ID: 7, Number: 1, Encrypted: bytes.Repeat([]byte("k"), codec.KeyBytes)}, nil
}

func (openVault) Open(k model.DataKey) ([]byte, error) { return k.Encrypted, nil }

func (f *fixture) plainBodies() int {
	f.Helper()
	return testenv.Must(db.Read(f.Context(), f.store.DB(), func(q *db.Conn) (plain int) {
		var body []byte
		for range q.Query(`SELECT body FROM {payloads}`).Each(&body) {
			if !codec.IsEncrypted(body) {
				plain++
			}
		}
		return plain
	}))(f)
}

// Some bodies are large, so that steps end both by their rows and by their bytes.
func testConversion(f *fixture) {
	const events = 230
	bodies := map[string]string{}
	for n := range events {
		name := fmt.Sprint("event", n)
		bodies[name] = name
		switch {
		case n%40 == 0:
			bodies[name] += strings.Repeat(".", 600<<10)
		case n == 1:
			bodies[name] = "\x1fPSEAL1e only looks encrypted"
		}
		f.add(withBody(arrival(name, ""), bodies[name]))
	}
	f.encrypts = true
	f.register(shopWithApp())
	wipes, steps, percent := 0, 0, 0
	wipe := func(context.Context) error {
		wipes++
		equal(f, "plain bodies at the wipe", f.plainBodies(), 0)
		return nil
	}
	for ; !testenv.Must(f.store.Encryption.ConvertSome(f.Context(), wipe))(f); steps++ {
		if steps == 2 {
			f.restart()
		}
		now := testenv.Must(f.store.Encryption.Progress(f.Context()))(f)
		if now.Percent < percent || now.Done != (wipes > 0) {
			f.Fatalf("the progress is %+v, after %d%% and %d wipes", now, percent, wipes)
		}
		percent = now.Percent
	}
	if wipes != 1 || steps < 5 {
		f.Errorf("it took %d steps and %d wipes", steps, wipes)
	}
	for _, e := range testenv.Must(f.store.Query.Events(f.Context(), model.EventFilter{}, 0, events))(f) {
		if got := testenv.Must(f.store.Query.Detail(f.Context(), e))(f); string(got.Body) != bodies[e.EventID] || got.Damage != "" {
			f.Errorf("%s has changed: %s", e.EventID, got.Damage)
		}
		delete(bodies, e.EventID)
	}
	equal(f, "events left", len(bodies), 0)
}
