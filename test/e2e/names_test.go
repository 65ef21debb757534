package e2e_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

func configureSource(s *site.Site, store, name, settings string) {
	s.Write("postern.yaml", fmt.Sprintf("listen: %s\nadmin_listen: %s\nstore: %q\n%s\nsources:\n  %s: {provider: stripe, "+
		"keys: {id: v1, secret: whsec_1}, %s}", s.Listen, s.Admin, store, site.MasterKey, name, settings))
}

func TestMisspeltSource(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	configureSource(s, "postern.db", "removed", "")
	s.Start("serve")
	s.Run(0, "", "send")
	s.Stop(syscall.SIGTERM)
	configureSource(s, "postern.db", "shop", "")
	s.Start("serve")

	for command, status := range map[string]int{
		"events list": 1, "events list --json": 1, "events export": 1, "events redeliver": 1, "events discard --suspects": 1,
		"payments list": 1, "payments show p": 1, "payments report --since 1d": 1, "payments sync --since 1d": 1,
		"rejections list": 1, "rejections recover": 1, "keys list": 1, "keys retire --id v1": 1, "sources pause": 1,
		"destinations remove app": 1, "orders register 1 --amount 1 --currency USD --payment-id p": 2, "send": 2, "verify -": 2,
	} {
		testenv.Contains(t, s.Run(status, "", command+" --source shpo"), `"shpo"`, `did you mean "shop"?`)
	}
	testenv.Contains(t, s.Run(0, "", "events list --source removed"), "msg_")
	testenv.Contains(t, s.Run(0, "", "rejections list --source removed"), "No ")
}

func TestMisspeltRename(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(*testing.T) string{
		"sqlite":   func(*testing.T) string { return "postern.db" },
		"postgres": func(t *testing.T) string { return testenv.NewPostgres(t).Database(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, store := site.New(t), store(t)
			const harmless = `renamed_from: the store has never had a source "first", so "shop" takes over no history`
			const app = "deliver: {url: 'http://127.0.0.1:1', insecure_unsigned: true, paused: true"
			configureSource(s, store, "shop", "renamed_from: first, "+app+"}")
			testenv.Contains(t, s.Run(0, "", "check"), harmless)
			s.Start("serve")
			s.AwaitOutput("takes over no history")
			testenv.Contains(t, s.Run(0, "", "check"), harmless)
			s.Stop(syscall.SIGTERM)

			configureSource(s, store, "store", "renamed_from: shpo")
			for _, command := range []string{"check", "serve"} {
				testenv.Contains(t, s.Run(2, "", command), `never had a source "shpo" (did you mean "shop"?)`)
			}
			configureSource(s, store, "store", "renamed_from: shop, "+app+", name: web, renamed_from: ap}")
			testenv.Contains(t, s.Run(0, "", "check"), `no destination "ap" (did you mean "app"?)`)

			configureSource(s, store, "store", "renamed_from: shop, "+app+", name: web, renamed_from: app}")
			s.Start("serve")
			if got := s.Run(0, "", "check") + s.Output.String(); strings.Contains(got, "takes over no") {
				t.Errorf("a correct rename gives a warning:\n%s", got)
			}
		})
	}
}
