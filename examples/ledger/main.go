// Ledger keeps customers' balances up to date from a payment processor's deposit callbacks. Each deposit and each
// refund takes effect exactly once, even if it is sent many times, or out of order, or the process crashes.
//
//	LEDGER_SECRET=… ledger [-listen ADDRESS] [-store FILE|URL]
//
// With a postgres:// store, you can run any number of copies.
package main

import (
	"context"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/keyring"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the `ADDRESS` of POST /hooks/deposits")
	store := flag.String("store", "ledger.db", "a SQLite `FILE`, or a postgres:// URL")
	flag.Parse()
	if err := run(*listen, *store, keyring.NewSecret(os.Getenv("LEDGER_SECRET"))); err != nil {
		slog.Error("the ledger stopped", "error", err)
		os.Exit(1)
	}
}

func run(listen, storeName string, secret keyring.Secret) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	open := sqlite.Open
	if strings.Contains(storeName, "://") {
		open = postgres.Open
	}
	store, err := open(ctx, storeName)
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	if err := createTables(ctx, store); err != nil {
		return err
	}
	gateway, err := postern.New(ctx, postern.Config{Store: store, Sources: []postern.Source{deposits(secret)}})
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("/hooks/", gateway)
	server := &http.Server{Addr: listen, Handler: mux, ReadTimeout: 10 * time.Second}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return gateway.Run(ctx) })
	group.Go(func() error {
		<-ctx.Done()
		return server.Shutdown(context.WithoutCancel(ctx))
	})
	group.Go(func() error {
		if err := server.ListenAndServe(); ctx.Err() == nil {
			return err
		}
		return nil
	})
	return group.Wait()
}
