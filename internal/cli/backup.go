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

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/client"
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
