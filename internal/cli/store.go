package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/store"
)

func (a *app) backupCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "backup FILE", Short: "Save a consistent copy of a running gateway's SQLite store",
		Long: "Save a consistent copy of the store while the gateway goes on receiving. FILE must not exist.\n" +
			"To restore it: stop the gateway, delete the store with its -wal and -shm files, and put the copy in its place.",
		Args: cobra.MatchAll(cobra.ExactArgs(1), noEmptyArgs),
		RunE: a.withClient(func(ctx context.Context, gateway client.Client, args []string) error {
			size, err := a.backUp(ctx, gateway, args[0])
			type saved struct {
				File  string `json:"file"`
				Bytes int64  `json:"bytes"`
			}
			return printResult(a, saved{args[0], size}, err, func(saved) error {
				_, err := fmt.Fprintf(a.stdout, "Saved %s to %s. Its stored keys need today's master_key.\n", humanize.IBytes(uint64(size)), args[0])
				return err
			})
		}),
	}
	a.jsonFlag(command)
	return command
}

// backUp gives the file its name only once it is whole and on disk.
func (a *app) backUp(ctx context.Context, gateway client.Client, name string) (size int64, err error) {
	// It may be the store itself.
	if _, err := os.Lstat(name); err == nil {
		return 0, usagef("%s exists and is left as it is; name a new file", name)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	part, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".part")
	if err != nil {
		return 0, usage(err)
	}
	defer func() {
		if err = errors.Join(err, part.Close()); err == nil {
			err = os.Rename(part.Name(), name)
		}
		if err != nil {
			err = errors.Join(err, os.Remove(part.Name()))
		}
	}()
	response, err := gateway.Open(ctx, http.MethodGet, "backup", nil, nil) //nolint:bodyclose // It is, below.
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if size, err = io.Copy(&metered{Writer: part, tell: func(written uint64) {
		a.meter.show("%s of %s", humanize.IBytes(written), humanize.IBytes(uint64(response.ContentLength)))
	}}, response.Body); err != nil {
		return 0, fmt.Errorf("save the copy: %w", err)
	}
	return size, part.Sync()
}

func (a *app) copyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "copy FILE [URL]",
		Short: "Copy a SQLite inbox into PostgreSQL",
		Long: "Copy the whole inbox in a SQLite FILE into an empty PostgreSQL database: the URL, or else the configuration's store.\n" +
			"Stop the gateway first. If the copy is interrupted, run it again and it goes on where it stopped.",
		Example: "  postern copy postern.db",
		Args:    cobra.MatchAll(cobra.RangeArgs(1, 2), noEmptyArgs),
		RunE:    run(a.copy),
	}
	a.jsonFlag(command)
	return command
}

// A copyResult is what copy prints as JSON.
type copyResult struct {
	Rows    int64 `json:"rows"`
	Resumed int64 `json:"resumed"`
	Events  int64 `json:"events"`
}

func (a *app) copyEnds(args []string) (file, url string, err error) {
	if file = args[0]; name.IsConnectionString(file) {
		return "", "", errors.New("name the SQLite file first")
	}
	// Opening a file that is not there would make an empty inbox to copy.
	if info, err := os.Stat(file); err != nil {
		return "", "", err
	} else if info.Size() == 0 {
		return "", "", fmt.Errorf("%s is empty", file)
	}
	if len(args) == 2 {
		_, err = pgurl.Parse(args[1])
		if err != nil {
			err = fmt.Errorf("read the URL: %w", err)
		}
		return file, args[1], err
	}
	if url, err = a.loader().LoadStore(); err == nil && !pgurl.Is(url) {
		err = fmt.Errorf("set store in %s to the postgres:// URL to copy to, or give it after the file", a.configFile)
	}
	return file, url, err
}

func (a *app) copy(ctx context.Context, args []string) (err error) {
	file, url, err := a.copyEnds(args)
	if err != nil {
		return usage(err)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	from, err := server.OpenStore(ctx, file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	to, err := server.OpenStore(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()

	var shownAt time.Time
	done, err := store.Copy(ctx, from, to, func(p model.CopyProgress) {
		if time.Since(shownAt) >= time.Second {
			shownAt = time.Now()
			fmt.Fprintf(a.stderr, "%3d%%  %s of %s rows, now in %s\n", 100*p.Copied/p.Total, humanize.Comma(p.Copied), humanize.Comma(p.Total), p.Table)
		}
	})
	if _, refused := errors.AsType[model.Refusal](err); refused {
		return err
	} else if err != nil {
		return fmt.Errorf("%w\nRun it again to go on from where it stopped", err)
	}
	if a.json {
		return printJSON(a.stdout, copyResult{done.Copied, done.Resumed, done.Events})
	}
	fmt.Fprintf(a.stdout, "Copied %s (%s rows) to %s.\n", count(int(done.Events), "event", "events"), humanize.Comma(done.Copied), pgurl.Show(url))
	if done.Resumed > 0 {
		fmt.Fprintf(a.stdout, "An earlier run had copied %s of the rows.\n", humanize.Comma(done.Resumed))
	}
	_, err = fmt.Fprintf(a.stdout, "Start your nodes on it, and no gateway on %s: both would deliver what is pending.\n", file)
	return err
}
