package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/postern/postern/internal/cli"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/stripetest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"postern": func() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
	})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("LISTEN", testenv.FreeAddress(t))
			env.Setenv("ADMIN", testenv.FreeAddress(t))
			env.Setenv("APP", apptest.New(t, nil).URL)
			env.Setenv("APP_SECRET", apptest.Secret)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			stripe := stripetest.New(t)
			env.Values[stripeKey{}] = stripe
			env.Setenv("STRIPE", stripe.URL)
			env.Setenv("STRIPE_KEY", stripetest.Key)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"stripe": stripeCommand,
			// status N ARGS runs postern, which must exit with that status.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				var got int
				err := ts.Exec("postern", args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					got = exit.ExitCode()
				} else {
					ts.Check(err)
				}
				if strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d", got)
				}
			},
			// await PATTERN ARGS runs postern until it succeeds with that output.
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				testenv.Eventually(t, strings.Join(args, " "), func() bool {
					return ts.Exec("postern", args[1:]...) == nil && regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout"))
				})
			},
			// replace FILE OLD NEW
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(ts.ReadFile(args[0]), args[1], args[2])), 0o600))
			},
		},
	})
}
