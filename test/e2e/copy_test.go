package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

func TestMoveFromSQLite(t *testing.T) {
	t.Parallel()
	s, app, url := site.New(t), apptest.New(t, nil), testenv.NewPostgres(t).Database(t)
	copies := func(status int, want ...string) {
		t.Helper()
		command := s.Command("copy", "postern.db")
		output, _ := command.CombinedOutput()
		if testenv.Contains(t, string(output), want...); command.ProcessState.ExitCode() != status ||
			strings.Contains(string(output), "not-for-logs") {
			t.Errorf("exit status %d, want %d and no password in:\n%s", command.ProcessState.ExitCode(), status, output)
		}
	}
	s.Configure(app, "")
	s.Start("serve")
	s.Post(site.Event(0)).Want(t, http.StatusOK, "ok")
	s.AwaitDrained()
	s.Configure(nil, "")
	s.AwaitOutput("configuration reloaded")
	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	copies(2, "set store in postern.yaml")
	s.Configure(nil, "store: "+url)
	copies(1, "in use by another process")
	s.Stop(syscall.SIGKILL)

	copies(0, "Copied 2 events", "%")
	s.Configure(app, "store: "+url)
	s.Start("serve")
	s.Post(site.Event(0)).Want(t, http.StatusOK, "duplicate")
	s.Post(site.Event(2)).Want(t, http.StatusOK, "ok")
	s.AwaitDrained()
	for n, d := range app.Await(3) {
		if d.Body != site.Event(n) || d.Header.Get("Postern-Sequence") != fmt.Sprint(n+1) {
			t.Errorf("delivery %d is %.20s, numbered %s", n, d.Body, d.Header.Get("Postern-Sequence"))
		}
	}
	if strings.Contains(s.Output.String(), "not-for-logs") {
		t.Errorf("the password is in the log:\n%s", s.Output)
	}
}
