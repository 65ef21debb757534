package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// It runs each line of the README's shell blocks that calls postern, on ports
// of its own. "make test" is what runs this, and "make check-dist" installs.
func TestCommandsInTheREADME(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	var s *site.Site
	ran := 0
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(testenv.Must(os.ReadFile("../../README.md"))(t), -1) {
		for line := range strings.Lines(string(block[1])) {
			line, _, _ = strings.Cut(line, "#")
			args, ours := strings.CutPrefix(strings.Replace(strings.TrimSpace(line), "go run ./cmd/postern", "postern", 1), "postern ")
			switch {
			case !ours && !strings.HasPrefix(line, "make "):
				t.Errorf("nothing runs %q", line)
			case !ours:
				testenv.Contains(t, string(testenv.Must(os.ReadFile("../../Makefile"))(t)), "\n"+strings.Fields(line)[1]+":")
			case strings.HasPrefix(args, "dev"):
				s = site.New(t)
				s.Start(append(strings.Fields(strings.Replace(args, "http://127.0.0.1:3000", app.URL, 1)), "--listen",
					s.Listen, "--admin-listen", s.Admin)...)
				s.AwaitOutput("http://" + s.Admin)
				starter := string(testenv.Must(os.ReadFile(filepath.Join(s.Dir, "postern.yaml")))(t))
				if strings.Contains(args, "--forward") {
					s.Write("postern.yaml", regexp.MustCompile(`whsec_\S+\n$`).ReplaceAllString(starter, apptest.Secret))
					s.AwaitOutput("configuration reloaded")
				}
			default:
				if ran++; s.Run(0, "", args) == "" {
					t.Errorf("%s printed nothing", args)
				}
			}
		}
	}
	if got := app.Await(1); ran < 2 || got[0].Header.Get("Postern-Source") != "nowpayments" {
		t.Errorf("%d commands were run, and the app got %v", ran, got)
	}
}

func TestBackupUnderLoadIsRestored(t *testing.T) {
	t.Parallel()
	s, app := site.New(t), apptest.New(t, nil)
	s.Configure(app, site.MasterKey)
	s.Start("serve")
	s.Run(0, "", "sources pause --source stripe")
	s.Run(0, "whsec_2", "keys add --source stripe --id v2")
	s.Secret = "whsec_2"
	var sent atomic.Int64
	var finish atomic.Bool
	var sender sync.WaitGroup
	sender.Go(func() {
		for !finish.Load() {
			if got := s.Post(site.Event(int(sent.Load()))); got.Status != http.StatusOK {
				t.Errorf("during the backup, an event got %d", got.Status)
			}
			sent.Add(1)
		}
	})
	testenv.Eventually(t, "load", func() bool { return sent.Load() > 100 })
	before := int(sent.Load())
	s.Run(0, "", "backup copy.db")
	finish.Store(true)
	sender.Wait()
	testenv.Contains(t, s.Run(2, "", "backup postern.db"), "exists and is left as it is")
	s.Stop(syscall.SIGKILL)

	// As docs/store.md says.
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(s.Dir, "postern.db*")))(t) {
		testenv.Check(t, os.Remove(file))
	}
	testenv.Check(t, os.Rename(filepath.Join(s.Dir, "copy.db"), filepath.Join(s.Dir, "postern.db")))
	s.Start("serve")
	restored := strings.Count(s.Run(0, "", "events list --json"), "\n")
	if restored < before {
		t.Fatalf("%d events were acknowledged before the backup, and it has %d", before, restored)
	}
	s.Post(site.Event(restored-1)).Want(t, http.StatusOK, "duplicate")
	s.Post(site.Event(restored)).Want(t, http.StatusOK, "ok")
	s.Run(0, "", "sources resume --source stripe")
	wantDelivered(t, app, restored+1)
}
