package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/antireplay/redis"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/telemetry/otlp"
	"github.com/postern/postern/internal/yamlread"
)

const (
	watchEvery  = 500 * time.Millisecond
	reloadRetry = 10 * time.Second
	flushWait   = time.Second
)

func (a *app) serveCommand() *cobra.Command {
	command := newCommand("serve", "Run the gateway for production",
		"Run the gateway, with JSON logs on standard error. SIGTERM stops it cleanly.\n"+
			"It reloads on SIGHUP, or when the configuration or a file that it names changes.")
	return run(command, func(ctx context.Context, _ []string) error {
		output := telemetry.NewOutput(a.stderr, func(dropped int) []byte {
			const line = `{"time":%q,"level":"ERROR","msg":"log lines dropped: the log was blocked","left_out":%d}`
			return fmt.Appendf(nil, line+"\n", time.Now().Format(time.RFC3339Nano), dropped)
		})
		defer output.Flush(flushWait)
		log := slog.New(slog.NewJSONHandler(output, nil))
		return a.serve(ctx, a.loader(), server.Outputs{Log: log}, func(_ context.Context, g *server.Server, _ func()) {
			log.Info("listening", "listen", g.Addr(), "admin_listen", g.AdminAddr(),
				"store", pgurl.Redacted(g.Config().Store), "role", g.Config().Role, "version", version())
		})
	})
}

// A companion runs beside a gateway that has started. It can call reload to ask for a reload.
type companion func(ctx context.Context, g *server.Server, reload func())

// serve runs the gateway until a signal arrives.
func (a *app) serve(ctx context.Context, loader *config.Loader, out server.Outputs, started companion) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	// A log collector that dies must not take the gateway with it.
	signal.Ignore(syscall.SIGPIPE)
	tuneCollector()

	c, err := loader.Load()
	if err != nil {
		return usage(err)
	}
	tracer := otlp.FromEnvironment(ctx, version(), out.Log)
	if tracer != nil {
		out.Tracer = tracer
		defer func() {
			last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*flushWait)
			defer cancel()
			_ = tracer.Close(last) // The tracer logs a failed export.
		}()
	}
	g, err := server.Open(ctx, c, out)
	if isFinal(err) {
		return usage(err)
	} else if err != nil {
		return err
	}
	loader.WatchToken(c.Admin)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer stop()
	// Opening a store that was stopped under load leaves much garbage.
	beside.Go(debug.FreeOSMemory)
	beside.Go(func() { watch(ctx, g, loader, hangups, out.Log) })
	beside.Go(func() {
		started(ctx, g, func() {
			select {
			case hangups <- syscall.SIGHUP:
			default:
			}
		})
	})
	return g.Run(ctx)
}

// watch reloads the gateway on a signal, and when one of the configuration's files has changed.
func watch(ctx context.Context, g *server.Server, loader *config.Loader, hangups <-chan os.Signal, log *slog.Logger) {
	loader.Unfinished = func(path string) {
		log.Warn("a file looks half-written, so the reload waits for the rest; end the file with a newline to avoid this",
			"file", path, "wait", (config.UnfinishedPolls * watchEvery).String())
	}
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
		case <-retry:
		case <-ticker.C:
			if !loader.Changed() {
				continue
			}
		}
		// If a valid file could not be applied because the store failed, try again later.
		retry = nil
		if err := g.Reload(ctx, loader.Load); err != nil && !isFinal(err) {
			retry = time.After(reloadRetry)
		}
		loader.WatchToken(g.Config().Admin)
	}
}

// isFinal reports whether only a change to the configuration can fix err.
func isFinal(err error) bool {
	return errors.As(err, new(yamlread.Problems)) || errors.As(err, new(model.Refusal)) ||
		errors.Is(err, redis.ErrMayEvict)
}

const (
	// memoryLimit makes the collector keep up under a flood of large bodies. It excludes SQLite's own memory.
	memoryLimit = 144 << 20
	// garbageRoom trades memory for speed. The live heap is a few megabytes, so by default it would be collected
	// hundreds of times a second.
	garbageRoom = 48 << 20
)

var tuneCollector = sync.OnceFunc(func() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit)
	}
	if os.Getenv("GOGC") == "" {
		keepGarbageRoom()
	}
})

// keepGarbageRoom runs again after each collection. With a fixed GOGC, the heap would grow to several times what
// a busy store holds in memory.
func keepGarbageRoom() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * garbageRoom / (live[0].Value.Uint64() + 1)
	debug.SetGCPercent(int(min(max(percent, 100), 400)))
	runtime.AddCleanup(new(*int), func(struct{}) { keepGarbageRoom() }, struct{}{})
}
