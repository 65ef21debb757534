package postern_test

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

func TestEncryptPayloads(t *testing.T) {
	path, bodies := filepath.Join(t.TempDir(), "app.db"), make(chan string, 1)
	open := func(masters ...keyring.Secret) (*service, error) {
		s := &service{t: t, store: testenv.Must(sqlite.Open(t.Context(), path))(t)}
		source := shop(postern.Destination{Handle: func(_ context.Context, d *inbox.Delivery) error {
			bodies <- string(d.Body)
			return nil
		}})
		var err error
		s.Gateway, err = postern.New(t.Context(), postern.Config{
			Store: s.store, Sources: []postern.Source{source}, Log: slog.New(slog.DiscardHandler),
			MasterKeys: masters, EncryptPayloads: masters != nil,
		})
		return s, err
	}
	master := keyring.NewSecret("YSBtYXN0ZXIga2V5IG9mIDMyIGJ5dGVzLCB0ZXN0cyE=")
	const ofBody = `"data":{"object"`

	s := testenv.Must(open(master))(t)
	call(s, s.request("/hooks/shop", "evt_1")).Want(t, http.StatusOK, "ok")
	testenv.Check(t, s.store.Close())
	if file := string(testenv.Must(os.ReadFile(path))(t)); strings.Contains(file, ofBody) || !strings.Contains(file, "evt_1") {
		t.Error("the file must have the event's id, and not its body")
	}

	s, err := open()
	if err == nil || !strings.Contains(err.Error(), "MasterKeys") {
		t.Errorf("without the master key, New returns %v", err)
	}
	testenv.Check(t, s.store.Close())

	s = testenv.Must(open(master))(t)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- s.Run(ctx) }()
	testenv.Contains(t, <-bodies, ofBody)
	cancel()
	testenv.Check(t, <-stopped)
	testenv.Check(t, s.store.Close())
}
