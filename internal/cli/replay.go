package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/spec"
)

type replayOptions struct {
	source, destination, url, secretFile string
	asProvider, dryRun, anywhere         bool
}

func (a *app) eventsReplayCommand() *cobra.Command {
	command := newCommand("replay FILE", "Sign an export afresh, and play it at a local gateway or app",
		"Play the events in FILE, which \"postern events export\" has printed, oldest first. FILE may be - for standard input.\n"+
			"By default, they go to the gateway of the configuration file, signed as their provider would sign them.\n"+
			"With --destination or --url, they go to your app, signed as deliveries, each with its original webhook-id.\n"+
			"To send stored events again in production, use \"postern events redeliver\" instead.",
		"events replay january.jsonl", "events replay january.jsonl --destination app",
		"events replay january.jsonl --url http://127.0.0.1:3000/hooks --secret-file app.secret")
	command.Args = nonEmpty(cobra.ExactArgs(1))
	var o replayOptions
	a.sourceFlag(command, &o.source, "use this source's keys and destinations (default: the one with the event's source's name)")
	flags := command.Flags()
	flags.StringVar(&o.destination, "destination", "", "play at the app, as the destination of this `NAME`")
	flags.StringVar(&o.url, "url", "", "play at the app or gateway at this `URL`; --forward means the same")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "forward" { // It is what dev, init and listen call the app's URL.
			return "url"
		}
		return pflag.NormalizedName(name)
	})
	flags.StringVar(&o.secretFile, "secret-file", "",
		"sign for --url with the whsec_ secret in this `FILE`, and need no configuration file")
	flags.BoolVar(&o.asProvider, "as-provider", false, "sign as the provider, whatever --url is")
	flags.BoolVar(&o.dryRun, "dry-run", false, "only list what would be played")
	flags.BoolVar(&o.anywhere, "insecure-anywhere", false, "also play where the events could reach production")
	command.MarkFlagsMutuallyExclusive("destination", "secret-file", "as-provider")
	command.MarkFlagsMutuallyExclusive("source", "secret-file")
	return run(a.jsonFlag(command), func(ctx context.Context, args []string) error {
		for _, flag := range []string{"source", "destination", "url", "secret-file"} {
			// An unset shell variable must not send the events somewhere else.
			if flags.Changed(flag) && flags.Lookup(flag).Value.String() == "" {
				return usagef("--%s is empty", flag)
			}
		}
		switch {
		case o.url != "" && spec.ParseHTTPURL(o.url) == nil:
			return usagef("--url must be a URL such as http://127.0.0.1:3000/hooks")
		case o.url == "" && o.secretFile != "":
			return usagef("--secret-file goes with --url")
		}
		return a.replay(ctx, o, args[0])
	})
}

// A player sends the events of one source to one place.
type player struct {
	// about says where the events go, and how they are signed.
	about string
	// risk says why the events could reach production. It is "" if they stay on this machine.
	risk string
	// skips says why an event is not for this place, or returns "".
	skips func(*api.Event) string
	sign  func(context.Context, *api.Event) (*http.Request, error)
	post  poster
}

// replay sends nothing unless the whole file can be read, and each of its sources has a place to go.
func (a *app) replay(ctx context.Context, o replayOptions, file string) error {
	raw, err := a.readInput(file)
	if err != nil && strings.HasPrefix(file, "msg_") {
		return usagef("replay takes a file from \"postern events export\"; to deliver a stored event again, "+
			"run: postern events redeliver %s", safetext.ShellWord(file))
	}
	if err != nil {
		return err
	}
	events, err := readExport(raw, func(text string) { fmt.Fprintln(a.stderr, "warning:", text) })
	if err == nil && len(events) == 0 {
		err = errors.New("it has no events")
	}
	if err != nil {
		return usagef("%s: %w", file, err)
	}
	var sources []string
	for _, e := range events {
		if !slices.Contains(sources, e.Source) {
			sources = append(sources, e.Source)
		}
	}
	players, err := a.playersFor(o, sources, events)
	if err != nil {
		return err
	}
	for _, source := range sources {
		if risk := players[source].risk; risk != "" && !o.anywhere {
			return usagef("nothing was played, because this may be production: %s.\n"+
				"Replayed events look like real payments. If you are sure, add --insecure-anywhere", risk)
		}
	}
	for _, source := range sources {
		fmt.Fprintln(a.stderr, safetext.Line("The events of "+source+" go to "+players[source].about+"."))
	}
	return a.playAll(ctx, players, events, o.dryRun)
}

// A replayed is what replay prints for each event. It has an answer, or else one of Skipped and Error.
type replayed struct {
	ID      string `json:"id"`
	Source  string `json:"source"`
	Type    string `json:"event_type"`
	Status  int    `json:"status,omitempty"`
	Body    string `json:"body,omitempty"`
	Skipped string `json:"skipped,omitempty"`
	Error   string `json:"error,omitempty"`
}

// playAll goes on after a refusal, as a provider does. It stops if there is no answer at all.
func (a *app) playAll(ctx context.Context, players map[string]*player, events []api.Event, dryRun bool) error {
	var accepted, failed, skipped int
	for i := range events {
		e := &events[i]
		result, err := players[e.Source].play(ctx, e, dryRun)
		if err != nil {
			return fmt.Errorf("stopped at %s, after %d of %s: %w", e.ID, i, count(len(events), "event"), err)
		}
		var outcome string
		switch {
		case result.Skipped != "":
			outcome = "skipped: " + result.Skipped
			skipped++
		case result.Error != "":
			outcome = "failed: " + result.Error
			failed++
		case dryRun:
			outcome = "would be played"
			accepted++
		case result.Status/100 == 2:
			accepted++
		default:
			failed++
		}
		if outcome == "" {
			outcome = strings.TrimSpace(fmt.Sprintf("%d %.200s", result.Status, result.Body))
		}
		line := strings.Join([]string{when(e.ReceivedAt), e.ID, e.Type, outcome}, "  ")
		if err := printResult(a, result, nil, func(replayed) error { return a.say("%s", safetext.Line(line)) }); err != nil {
			return err
		}
	}
	verb := "accepted"
	if dryRun {
		verb = "would be played"
	}
	total := fmt.Sprintf("%s: %d %s, %d failed, %d skipped", count(len(events), "event"), accepted, verb, failed, skipped)
	if failed > 0 || accepted == 0 {
		return errors.New(total)
	}
	fmt.Fprintln(a.stderr, total+".")
	return nil
}

// play returns an error only if the receiver does not answer, or is a gateway that has no such URL.
func (p *player) play(ctx context.Context, e *api.Event, dryRun bool) (replayed, error) {
	result := replayed{ID: e.ID, Source: e.Source, Type: e.Type}
	switch {
	case !e.ErasedAt.IsZero():
		result.Skipped = "its payload has been erased"
	case e.Damage != "":
		result.Error = "it is damaged in the store, so it is not signed: " + e.Damage
	default:
		result.Skipped = p.skips(e)
	}
	if result.Skipped != "" || result.Error != "" {
		return result, nil
	}
	request, unsigned := p.sign(ctx, e)
	if unsigned != nil {
		result.Error = "it cannot be signed: " + unsigned.Error()
	}
	if result.Error != "" || dryRun {
		return result, nil
	}
	got, err := p.post(request)
	result.Status, result.Body = got.Status, got.Body
	if got.Status == http.StatusNotFound && got.Body == "no such source" {
		err = fmt.Errorf("%s is a gateway, and has no source at that path; "+
			"name its configuration with -c, or give --url with /hooks/SOURCE at the end", request.URL.Host)
	}
	return result, err
}
