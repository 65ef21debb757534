package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/listen"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/keyring"
)

const pullTokenVariable = "POSTERN_PULL_TOKEN" //nolint:gosec // It is a variable's name.

type listenOptions struct {
	forward, tokenFile, caFile string
	timeout                    time.Duration
}

func (a *app) listenCommand() *cobra.Command {
	command := newCommand("listen URL", "Bring a gateway's events to an app on this machine",
		"Pull the events of a destination that has pull, post each to a local app, and report the app's answer.\n"+
			"It needs only an outgoing connection, and the destination's token in "+pullTokenVariable+".\n"+
			"An event that the app takes counts as delivered, so give each developer a destination of their own.",
		"listen https://pay.example/pull/shop/laptop --forward http://127.0.0.1:3000/hooks")
	command.Args = cobra.ExactArgs(1)
	var o listenOptions
	flags := command.Flags()
	flags.StringVar(&o.forward, "forward", "", "post each event to the app at this `URL`")
	flags.DurationVar(&o.timeout, "timeout", 15*time.Second, "how long the app may take to answer; raise it to use a debugger")
	flags.StringVar(&o.tokenFile, "token-file", "", "read the token from this `FILE`")
	flags.StringVar(&o.caFile, "ca-file", "", "also trust the CA in this PEM `FILE` (or set POSTERN_CA_FILE)")
	return run(command, func(ctx context.Context, args []string) error {
		l, err := a.newListener(args[0], o)
		if err != nil {
			return err
		}
		out := telemetry.NewOutput(a.stdout, leftOutLines)
		defer out.Flush(flushWait)
		l.Log = slog.New(readableLog{out: out})
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		// After the first signal, a second one ends the process at once.
		context.AfterFunc(ctx, stop)
		return l.Run(ctx)
	})
}

func (a *app) newListener(address string, o listenOptions) (*listen.Listener, error) {
	gateway, err := listen.ParseURL(address)
	if err != nil {
		return nil, usagef("the URL %w", err)
	}
	app := spec.ParseHTTPURL(o.forward)
	if app == nil {
		return nil, usagef("--forward must be your app's URL, such as http://127.0.0.1:3000/hooks")
	}
	if o.timeout <= 0 || o.timeout > spec.LongestLease/2 {
		return nil, usagef("--timeout must be positive, and at most 30m")
	}
	token, err := pullToken(o.tokenFile)
	if err != nil {
		return nil, usage(err)
	}
	roots, err := trustedRoots(cmp.Or(o.caFile, os.Getenv("POSTERN_CA_FILE")))
	if err != nil {
		return nil, err
	}
	if gateway.Scheme == "http" && !isLocalHost(gateway.Hostname()) {
		fmt.Fprintf(a.stderr, "warning: the token and the events travel unencrypted to %s; use https://\n", gateway.Host)
	}
	client := httpclient.NewWithTLS(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12})
	return &listen.Listener{URL: gateway, App: app, Token: token, Timeout: o.timeout, Client: client}, nil
}

func pullToken(file string) (_ keyring.Secret, err error) {
	token := strings.TrimSpace(os.Getenv(pullTokenVariable))
	if file == "" && token == "" {
		file = os.Getenv(pullTokenVariable + "_FILE")
	}
	if file != "" {
		token, err = readSecretFile(file, "the token's file")
	}
	switch {
	case err != nil:
	case token == "":
		err = fmt.Errorf("set %s to the destination's token, which is its pull.token in the gateway's file", pullTokenVariable)
	case !spec.IsPullToken(token):
		err = fmt.Errorf("the token %s", spec.PullTokenRule)
	}
	return keyring.NewSecret(token), err
}
