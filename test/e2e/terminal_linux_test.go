package e2e_test

import (
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

func TestProgressOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Configure(nil, "")
	s.Start("serve")
	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	if piped := s.Run(0, "", "backup piped.db"); strings.ContainsAny(piped, "\r\x1b") {
		t.Errorf("into a pipe it printed %q", piped)
	}
	//nolint:gosec // Our own binary.
	command := exec.CommandContext(t.Context(), testenv.Program(t, "script"), "-qec", s.Binary+" backup shown.db", "/dev/null")
	command.Dir = s.Dir
	if shown := testenv.Must(command.Output())(t); !regexp.MustCompile(`\r\x1b\[K[\d.]+ \w+ of [\d.]+ \w+\r\x1b\[KSaved`).Match(shown) {
		t.Errorf("on a terminal it printed %q", shown)
	}
}
