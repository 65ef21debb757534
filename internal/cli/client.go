package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/config"
)

// withClient is run for a command that goes through the admin API.
func (a *app) withClient(command func(context.Context, client.Client, []string) error) func(*cobra.Command, []string) error {
	return run(func(ctx context.Context, args []string) error {
		settings, err := a.loader().LoadAdmin()
		if err != nil {
			return usage(err)
		}
		token, err := settings.Token()
		if err != nil {
			return err
		}
		gateway := client.Client{Address: config.Reachable(settings.Listen), Token: token}
		if a.meter.on {
			gateway.Progress = func(percent int) { a.meter.show("%d%%", percent) }
		}
		defer a.meter.clear()
		return command(ctx, gateway, args)
	})
}

// params passes the given flags on to the API, which has the same names and
// judges their values.
func params(command *cobra.Command, except ...string) url.Values {
	values := url.Values{}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "config" && flag.Name != "json" && !slices.Contains(except, flag.Name) {
			values.Set(strings.NewReplacer("-", "_", "search", "q").Replace(flag.Name), flag.Value.String())
		}
	})
	return values
}

// noEmptyArgs keeps an unset shell variable from passing for no argument.
func noEmptyArgs(_ *cobra.Command, args []string) error {
	if slices.Contains(args, "") {
		return errors.New("an argument is empty")
	}
	return nil
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short}
	command.AddCommand(commands...)
	return command
}

// calling makes a command one call of the API, with its flags as the parameters.
// In path, {id} is its argument. Show prints the result unless JSON is asked for.
func calling[T any](a *app, command *cobra.Command, method, path string, show func(T) error) *cobra.Command {
	if command.Args = cobra.NoArgs; strings.Contains(path, "{id}") {
		command.Args = cobra.MatchAll(cobra.ExactArgs(1), noEmptyArgs)
	}
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, args []string) error {
		result, err := client.Call[T](ctx, gateway, method, strings.Replace(path, "{id}", url.PathEscape(strings.Join(args, "")), 1), params(command), nil)
		return printResult(a, result, err, show)
	})
	a.jsonFlag(command)
	return command
}

func printResult[T any](a *app, result T, err error, show func(T) error) error {
	switch a.meter.clear(); {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.stdout, result)
	default:
		return show(result)
	}
}

// A listing is how a list of the API's is printed.
type listing[Page interface{ Rest() api.More }, Item any] struct {
	path  string
	items func(Page) []Item
	// none is said in place of an empty table.
	none string
	// slow is set for a search, which is asked for a moment at a time.
	slow  bool
	print func(t table, item Item, first bool)
}

// listCommand makes a command print a list, page by page.
func listCommand[Page interface{ Rest() api.More }, Item any](a *app, command *cobra.Command, l listing[Page, Item]) *cobra.Command {
	limit := command.Flags().Uint("limit", 0, "list at most `N` (default: 50 in a table, all as JSON)")
	command.Args = cobra.NoArgs
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, _ []string) error {
		if !a.json && !command.Flags().Changed("limit") {
			*limit = 50
		}
		return l.run(ctx, a, gateway, params(command), int(*limit))
	})
	a.jsonFlag(command)
	return command
}

// run lists all if limit is 0.
func (l listing[Page, Item]) run(ctx context.Context, a *app, gateway client.Client, query url.Values, limit int) error {
	if l.slow {
		query.Set("within", "500ms")
	}
	var items []Item
	for listed := 0; ; {
		size := api.MaxPage
		if limit > 0 {
			size = min(size, limit-listed-len(items))
		}
		query.Set("limit", strconv.Itoa(size))
		page, err := client.Call[Page](ctx, gateway, http.MethodGet, l.path, query, nil)
		if err != nil {
			return err
		}
		rest := page.Rest()
		query.Set("cursor", rest.NextCursor)
		// A table is printed in as few parts as may be, so that its columns line up.
		if items = append(items, l.items(page)...); rest.Unsearched > 0 && (limit == 0 || listed+len(items) < limit) && len(items) < api.MaxPage {
			a.meter.show("%d found, %s to search", listed+len(items), humanize.Comma(rest.Unsearched))
			continue
		}
		if a.meter.clear(); a.json {
			err = printJSON(a.stdout, items...)
		} else {
			t := newTable(a.stdout)
			for i, item := range items {
				l.print(t, item, listed+i == 0)
			}
			err = t.Flush()
		}
		listed, items = listed+len(items), nil
		switch {
		case err != nil:
			return err
		case rest.NextCursor == "" && listed == 0 && !a.json:
			fmt.Fprintln(a.stderr, l.none)
			return nil
		case rest.NextCursor == "":
			return nil
		case listed == limit:
			fmt.Fprintln(a.stderr, "There are more; raise --limit, or set it to 0 for all.")
			return nil
		}
	}
}

func timeFlags(command *cobra.Command, what string) {
	command.Flags().String("since", "", "only "+what+" received from this `TIME`: RFC 3339, a date, Unix seconds, or an age such as 2h")
	command.Flags().String("until", "", "only "+what+" received before this `TIME`")
}
