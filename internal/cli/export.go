package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/client"
)

func (a *app) eventsExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "export", Short: "Print events with their payloads and attempts, as JSON Lines",
		Example: "  postern events export --source shop --since 2027-01-01 > january.jsonl", Args: cobra.NoArgs,
	}
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, _ []string) error {
		response, err := gateway.Open(ctx, http.MethodGet, "events/export", params(command), nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		out := a.stdout
		if !isTerminal(out) {
			out = &metered{Writer: out, tell: func(written uint64) { a.meter.show("%s", humanize.IBytes(written)) }}
		}
		if _, err := io.Copy(out, response.Body); err != nil {
			return fmt.Errorf("the export is not whole: %w", err)
		}
		return nil
	})
	a.filterFlags(command)
	command.Flags().Bool("suspects", false, "only events that have suspect duplicates")
	a.jsonFlag(command)
	return command
}
