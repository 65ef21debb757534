package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestMoveFromSQLite(t *testing.T) {
	t.Parallel()
	s, app, url := newSite(t), testenv.NewApp(t, nil), testenv.NewPostgres(t).Database(t)
	copies := func(status int, want ...string) {
		t.Helper()
		command := s.command("copy", "postern.db")
		output, _ := command.CombinedOutput()
		if testenv.Contains(t, string(output), want...); command.ProcessState.ExitCode() != status || strings.Contains(string(output), "not-for-logs") {
			t.Errorf("exit status %d, want %d and no password in:\n%s", command.ProcessState.ExitCode(), status, output)
		}
	}
	s.configure(app, "")
	s.start("serve")
	s.post(event(0)).Want(t, http.StatusOK, "ok")
	s.awaitDrained()
	s.configure(nil, "")
	s.awaitOutput("configuration reloaded")
	s.post(event(1)).Want(t, http.StatusOK, "ok")
	copies(2, "set store in postern.yaml")
	s.configure(nil, "store: "+url)
	copies(1, "in use by another process")
	s.stop(syscall.SIGKILL)

	copies(0, "Copied 2 events", "%")
	s.configure(app, "store: "+url)
	s.start("serve")
	s.post(event(0)).Want(t, http.StatusOK, "duplicate")
	s.post(event(2)).Want(t, http.StatusOK, "ok")
	s.awaitDrained()
	for n, d := range app.Await(3) {
		if d.Body != event(n) || d.Header.Get("Postern-Sequence") != fmt.Sprint(n+1) {
			t.Errorf("delivery %d is %.20s, numbered %s", n, d.Body, d.Header.Get("Postern-Sequence"))
		}
	}
	if strings.Contains(s.output.String(), "not-for-logs") {
		t.Errorf("the password is in the log:\n%s", s.output)
	}
}
