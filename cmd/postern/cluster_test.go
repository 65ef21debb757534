package main_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestClusterInAStorm(t *testing.T) {
	t.Parallel()
	server, app := testenv.NewPostgres(t), testenv.NewApp(t, nil)
	url := server.Database(t)
	// One node goes through PgBouncer.
	stores := []string{url, url, server.PgBouncer()(url)}
	sites := []*site{newSite(t), newSite(t), newSite(t)}
	sent := testenv.Storm{
		Postgres: server, Path: "/hooks/stripe", Sign: sites[0].sign,
		Command: func(node int, listen string) *exec.Cmd {
			s := sites[node]
			s.listen = listen
			s.configure(app, "store: "+stores[node])
			return s.command("serve")
		},
		Events: func(n int) []string { return []string{event(4 * n), event(4*n + 1), event(4*n + 2), event(4*n + 3)} },
	}.Run(t, url)

	idOf, bodyOf, received := map[string]string{}, map[string]string{}, map[string][]string{}
	for _, d := range app.Received() {
		if id, seen := idOf[d.Body]; seen && id != d.ID() {
			t.Errorf("%.20s came as both %s and %s", d.Body, id, d.ID())
		}
		object := d.Header.Get("Postern-Object")
		idOf[d.Body], bodyOf[d.ID()], received[object] = d.ID(), d.Body, append(received[object], d.Body)
	}
	if len(idOf) != len(bodyOf) {
		t.Errorf("%d events came under %d ids", len(idOf), len(bodyOf))
	}
	for n, want := range sent {
		// An event may be repeated, but never after its successor.
		if got := slices.Compact(received[fmt.Sprint("ch_", n)]); !slices.Equal(got, want) {
			t.Errorf("object %d: got %.20s, want %.20s", n, got, want)
		}
	}
}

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
