package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
)

// A remote is one run of a command that calls the admin API.
type remote struct {
	*app
	ctx    context.Context
	client client.Client
	// arg is the command's argument, or empty.
	arg string
	// query holds the given flags that are meant for the API. The API uses the same names, and checks the values.
	query url.Values
	// zone is the user's time zone, in the commands that have --tz.
	zone *time.Location
}

// remote sets what a command does with the admin API, and adds --json and --server.
func (a *app) remote(command *cobra.Command, do func(remote) error) *cobra.Command {
	a.serverFlags(command)
	return run(a.jsonFlag(command), func(ctx context.Context, args []string) error {
		if command.Flags().Changed("timeout") && a.server.timeout <= 0 {
			return usagef("--timeout must be more than zero, such as 5m")
		}
		admin, err := a.adminClient(command)
		if err != nil {
			return err
		}
		admin.Timeout = a.server.timeout
		r := remote{app: a, ctx: ctx, client: admin, arg: strings.Join(args, ""), query: url.Values{}}
		// Progress comes as interim answers, and some reverse proxies take the first of those for the final one.
		if a.meter.on && admin.Server == nil {
			r.client.Progress = func(percent int) { a.meter.show("%d%%", percent) }
		}
		local := []string{"config", "json", "body", "public", "csv", "server", "token-file", "ca-file", "timeout"}
		command.Flags().Visit(func(flag *pflag.Flag) {
			if !slices.Contains(local, flag.Name) {
				r.query.Set(strings.NewReplacer("-", "_", "search", "q").Replace(flag.Name), flag.Value.String())
			}
		})
		defer a.meter.clear()
		return explainToken(do(r))
	})
}

// explainToken replaces advice that is meant for a program.
func explainToken(err error) error {
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusUnauthorized {
		cause, _, _ := strings.Cut(problem.Detail, ";")
		return errors.New(cause + "; give one of this gateway's admin tokens in POSTERN_TOKEN, or with --token-file")
	}
	return err
}

// call makes one request, and prints the answer. In path, {id} stands for the command's argument.
func call[T any](r remote, method, path string, show func(T) error) error {
	path = strings.Replace(path, "{id}", api.Segment(r.arg), 1)
	result, err := client.Call[T](r.ctx, r.client, method, path, r.query, nil)
	return printResult(r.app, result, err, show)
}

// nonEmpty also rejects an empty argument, so that an unset shell variable is not taken for no argument.
func nonEmpty(count cobra.PositionalArgs) cobra.PositionalArgs {
	return cobra.MatchAll(count, func(_ *cobra.Command, args []string) error {
		if slices.Contains(args, "") {
			return errors.New("an argument is empty")
		}
		return nil
	})
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short}
	command.AddCommand(commands...)
	return command
}

// calling makes a command do one call and nothing else.
func calling[T any](a *app, command *cobra.Command, method, path string, show func(T) error) *cobra.Command {
	if strings.Contains(path, "{id}") {
		command.Args = nonEmpty(cobra.ExactArgs(1))
	}
	return a.remote(command, func(r remote) error { return call(r, method, path, show) })
}

// printResult prints a result as JSON if that was asked for, or else calls show.
func printResult[T any](a *app, result T, err error, show func(T) error) error {
	a.meter.clear()
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.stdout, result)
	}
	return show(result)
}

// wholeList returns the subcommand list, for a list that has no pages.
func wholeList[L, T any](a *app, short, path string, items func(L) []T, show func([]T) error) *cobra.Command {
	return a.remote(newCommand("list", short, ""), func(r remote) error {
		list, err := client.Call[L](r.ctx, r.client, http.MethodGet, path, r.query, nil)
		if err == nil && a.json {
			return printJSON(a.stdout, items(list)...)
		}
		return printResult(a, items(list), err, show)
	})
}

// A listing says how to read and print a list that has pages.
type listing[Page interface{ Rest() api.More }, Item any] struct {
	path  string
	items func(Page) []Item
	// none is printed instead of an empty table.
	none string
	// slow is set for a search, which is made in short steps.
	slow bool
	// Without a header, the items are paragraphs, with blank lines between them.
	header []string
	print  func(table, Item)
	// prepare, unless it is nil, may change the query before the first request.
	prepare func(*remote)
	// notes, unless it is nil, returns what to say on standard error after the last page.
	notes func(r remote, last Page, found int) []string
	// A list with a csvRow has the flag --csv.
	csvHeader []string
	csvRow    func(remote, Item) []string
}

// command returns the subcommand list.
func (l listing[Page, Item]) command(a *app, short string, examples ...string) *cobra.Command {
	command := newCommand("list", short, "", examples...)
	limit := command.Flags().Uint("limit", 0, "list at most `N` (default: 50 in a table, all as JSON)")
	a.remote(command, func(r remote) error {
		if !a.json && !a.csv && !r.query.Has("limit") {
			*limit = 50
		}
		if l.prepare != nil {
			l.prepare(&r)
		}
		return l.run(r, cmp.Or(int(min(*limit, math.MaxInt)), math.MaxInt))
	})
	if l.csvRow != nil {
		a.csvFlag(command)
	}
	return command
}

func (l listing[Page, Item]) run(r remote, limit int) error {
	if l.slow {
		r.query.Set("within", "500ms")
	}
	var items []Item
	for found := 0; ; {
		r.query.Set("limit", strconv.Itoa(min(api.MaxPage, limit-found)))
		page, err := client.Call[Page](r.ctx, r.client, http.MethodGet, l.path, r.query, nil)
		if err != nil {
			return err
		}
		rest := page.Rest()
		r.query.Set("cursor", rest.NextCursor)
		items = append(items, l.items(page)...)
		found += len(l.items(page))
		// A table is printed in as few parts as possible, so that its columns line up.
		if rest.Unsearched > 0 && found < limit && len(items) < api.MaxPage {
			r.meter.show("%d found, %s to search", found, humanize.Comma(rest.Unsearched))
			continue
		}
		r.meter.clear()
		err = l.printPart(r, items, found == len(items))
		items = nil
		switch {
		case err != nil:
			return err
		case rest.NextCursor == "":
			l.printEnd(r, page, found)
			return nil
		case found == limit:
			fmt.Fprintln(r.stderr, "There are more; raise --limit, or set it to 0 for all.")
			return nil
		}
	}
}

func (l listing[Page, Item]) printEnd(r remote, last Page, found int) {
	if found == 0 && !r.json {
		fmt.Fprintln(r.stderr, l.none)
	}
	if l.notes != nil {
		for _, note := range l.notes(r, last, found) {
			fmt.Fprintln(r.stderr, note)
		}
	}
}

func (l listing[Page, Item]) printPart(r remote, items []Item, isFirstPart bool) error {
	if r.json {
		return printJSON(r.stdout, items...)
	}
	if r.csv {
		var rows [][]string
		if isFirstPart {
			rows = append(rows, l.csvHeader)
		}
		for _, item := range items {
			rows = append(rows, l.csvRow(r, item))
		}
		return csv.NewWriter(r.stdout).WriteAll(rows)
	}
	t := newTable(r.stdout)
	for i, item := range items {
		first := isFirstPart && i == 0
		if first && l.header != nil {
			t.row(l.header...)
		} else if !first && l.header == nil {
			fmt.Fprintln(t)
		}
		l.print(t, item)
	}
	return t.Flush()
}

func timeFlags(command *cobra.Command, what string) {
	const formats = "an age such as 2h, a date, \"2027-01-31 23:20\" in UTC, RFC 3339 or Unix seconds"
	command.Flags().String("since", "", "only "+what+" from this `TIME` on: "+formats)
	command.Flags().String("until", "", "only "+what+" before this `TIME`; a date's own day is not included")
}
