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

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/store"
)

func (a *app) backupCommand() *cobra.Command {
	command := newCommand("backup FILE", "Save a consistent copy of a running gateway's SQLite store",
		"Save a consistent copy of the store while the gateway keeps receiving. FILE must not exist. To restore it,\n"+
			"stop the gateway, delete the store with its -wal and -shm files, and put the copy in its place.\n"+
			"Keep the .lock file. Then repeat the later retirements and erasures with \"postern audit repeat\".")
	command.Args = nonEmpty(cobra.ExactArgs(1))
	type saved struct {
		File  string `json:"file"`
		Bytes int64  `json:"bytes"`
	}
	return a.remote(command, func(r remote) error {
		size, err := backUp(r, r.arg)
		return printResult(a, saved{r.arg, size}, err, func(saved) error {
			return a.say("Saved %s to %s. Its stored keys and encrypted payloads need today's master_key.",
				humanize.IBytes(uint64(size)), r.arg)
		})
	})
}

// backUp gives the file its name only once it is complete and on disk.
func backUp(r remote, name string) (size int64, err error) {
	// An existing file could be the store itself.
	if _, err := os.Lstat(name); err == nil {
		return 0, usagef("%s exists and is left as it is; name a new file", name)
	}
	ctx, stop := signal.NotifyContext(r.ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	part, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".part")
	if err != nil {
		return 0, usage(err)
	}
	defer func() {
		err = errors.Join(err, part.Close())
		if err == nil {
			err = os.Rename(part.Name(), name)
		}
		if err != nil {
			err = errors.Join(err, os.Remove(part.Name()))
		}
	}()
	response, err := r.client.Open(ctx, http.MethodGet, "backup", nil, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var total string
	if response.ContentLength > 0 { // A proxy may drop the length.
		total = " of " + humanize.IBytes(uint64(response.ContentLength))
	}
	size, err = io.Copy(&metered{Writer: part, meter: r.meter, suffix: total}, response.Body)
	if err != nil {
		return 0, fmt.Errorf("save the copy: %w", err)
	}
	return size, part.Sync()
}

func (a *app) copyCommand() *cobra.Command {
	command := newCommand("copy FILE [URL]", "Copy a SQLite store into PostgreSQL",
		"Copy the SQLite store in FILE into an empty PostgreSQL database. URL defaults to the configuration's store.\n"+
			"Stop the gateway first. If the copy is interrupted, run it again, and it continues where it stopped.",
		"copy postern.db")
	command.Args = nonEmpty(cobra.RangeArgs(1, 2))
	return run(a.jsonFlag(command), a.copy)
}

// A copyResult is what copy prints as JSON.
type copyResult struct {
	Rows    int64 `json:"rows"`
	Resumed int64 `json:"resumed"`
	Events  int64 `json:"events"`
}

func (a *app) copyArgs(args []string) (file, url string, err error) {
	file = args[0]
	if name.IsConnectionString(file) {
		return "", "", errors.New("name the SQLite file first")
	}
	// Opening a file that does not exist would create an empty store to copy.
	if info, err := os.Stat(file); err != nil {
		return "", "", err
	} else if info.Size() == 0 {
		return "", "", fmt.Errorf("%s is empty", file)
	}
	if len(args) == 2 {
		if _, err := pgurl.Parse(args[1]); err != nil {
			return "", "", fmt.Errorf("read the URL: %w", err)
		}
		return file, args[1], nil
	}
	url, err = a.loader().LoadStore()
	if err == nil && !pgurl.Is(url) {
		err = fmt.Errorf("set store in %s to the postgres:// URL to copy to, or give it after the file", a.configFile)
	}
	return file, url, err
}

func (a *app) copy(ctx context.Context, args []string) (err error) {
	file, url, err := a.copyArgs(args)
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
			fmt.Fprintf(a.stderr, "%3d%%  %s of %s rows, now in %s\n",
				100*p.Copied/p.Total, humanize.Comma(p.Copied), humanize.Comma(p.Total), p.Table)
		}
	})
	if errors.As(err, new(model.Refusal)) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w\nRun it again to continue where it stopped", err)
	}
	if a.json {
		return printJSON(a.stdout, copyResult{done.Copied, done.Resumed, done.Events})
	}
	fmt.Fprintf(a.stdout, "Copied %s (%s rows) to %s.\n",
		count(done.Events, "event"), humanize.Comma(done.Copied), pgurl.Redacted(url))
	if done.Resumed > 0 {
		fmt.Fprintf(a.stdout, "An earlier run had copied %s of the rows.\n", humanize.Comma(done.Resumed))
	}
	return a.say("Start your nodes on it, and no gateway on %s: both would deliver what is pending.", file)
}
