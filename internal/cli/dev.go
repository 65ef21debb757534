package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/scenario"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

func (a *app) devCommand() *cobra.Command {
	command := newCommand("dev", "Run a gateway on this machine and show each event",
		"Run a real gateway, and show each event and the cause of each rejection.\n"+
			"If there is no configuration, this first writes one that listens on loopback.",
		"dev --provider stripe --forward http://127.0.0.1:3000/hooks --format payment")
	starter := config.Starter{AcceptTests: true}
	starterFlags(command, &starter, "127.0.0.1:8080")
	demo := command.Flags().Bool("demo", false, "fill the console with sample requests and a made-up shop, in a temporary store")
	return run(command, func(ctx context.Context, _ []string) error {
		if err := a.prepareDev(command, starter); err != nil {
			return err
		}
		return a.dev(ctx, *demo)
	})
}

func (a *app) dev(ctx context.Context, demo bool) error {
	out := telemetry.NewOutput(a.stdout, leftOutLines)
	defer out.Flush(flushWait)
	loader := a.loader()
	rejected := make(chan ingress.Rejected, 1)
	outputs := server.Outputs{Log: slog.New(readableLog{out: out}), Rejected: func(r ingress.Rejected) {
		if r.Source.Name == demoSource {
			return
		}
		select {
		case rejected <- r:
		default:
		}
	}}
	var shop *demoShop
	if demo {
		dir, err := os.MkdirTemp("", "postern-demo-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }() // It holds only made-up data.
		shop, err = newDemoShop(ctx)
		if err != nil {
			return err
		}
		loader.Extra, loader.Adjust = shop.source, func(c *config.Config) { isolateDemo(c, dir) }
		fmt.Fprintln(out, "This demo has a store of its own, which is deleted when it stops. Send it no real callbacks.")
	}
	return a.serve(ctx, loader, outputs, func(ctx context.Context, g *server.Server, reload func()) {
		a.printWelcome(out, g)
		var playing sync.WaitGroup
		defer playing.Wait()
		if demo && g.Addr() != "" {
			playing.Go(func() { playDemo(ctx, out, g) })
		}
		if shop != nil && g.Addr() != "" {
			playing.Go(func() { shop.run(ctx, g, reload) })
		}
		explainRejections(ctx, out, g, rejected)
	})
}

func (a *app) prepareDev(command *cobra.Command, starter config.Starter) error {
	err := a.writeStarter(starter)
	if err == nil {
		fmt.Fprintf(a.stdout, "Wrote %s, with new secrets in it.\n", a.configFile)
		if variables := starter.LookupVariables(); variables != nil {
			fmt.Fprintln(a.stdout, askForVariables(variables))
		}
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, flag := range []string{"provider", "source", "forward", "format", "listen", "admin-listen"} {
		if command.Flags().Changed(flag) {
			fmt.Fprintf(a.stdout, "Using %s as it is: --%s applies only to a new file. "+
				"Edit the file, or delete it to start again.\n", a.configFile, flag)
		}
	}
	return nil
}

func (a *app) printWelcome(out io.Writer, g *server.Server) {
	c := g.Config()
	if c.Role == spec.Deliver {
		fmt.Fprint(out, "Postern is running, and only delivers, as its role says. Stop it with Ctrl-C.\n\n")
		return
	}
	var b strings.Builder
	b.WriteString("Postern is running. Stop it with Ctrl-C.\n\n")
	t := newTable(&b)
	for _, s := range c.Sources {
		var names []string
		for _, d := range s.Destinations {
			names = append(names, d.Name)
		}
		handling := "delivered to " + strings.Join(names, ", ")
		if names == nil {
			handling = "stored only"
		} else if s.Name == demoSource {
			handling = "a made-up shop, shown only in the console"
		}
		t.row("  "+s.Name, sourceURL(c, g.Addr(), s.Name), s.Provider()+", "+handling)
		for _, d := range s.Destinations {
			if d.Pull != nil {
				t.row("  "+s.Name+"/"+d.Name, origin(g.Addr(), c.TLS)+"/pull/"+s.Name+"/"+d.Name, "for consumers, and for postern listen")
			}
		}
	}
	for _, api := range c.APIs {
		t.row("  "+api.Name, origin(g.APIAddr(api.Name), api.TLS), "signed requests, passed to "+api.Upstream.String())
	}
	token := "admin_token"
	if c.Admin.TokenFile != "" {
		token = "the token in " + c.Admin.TokenFile
	}
	t.row("  console", c.Admin.URL(g.AdminAddr())+"/", "sign in with "+token)
	t.row("  metrics", c.Admin.URL(g.AdminAddr())+"/metrics")
	t.row("  secrets", a.configFile)
	fmt.Fprint(t, "\nTry, in another terminal:\n\n")
	if len(c.Sources) > 0 && c.Sources[0].Verifier.Scheme().TakesSecret() && len(c.Sources[0].Verifier.KeyIDs()) > 0 {
		send := "send --source " + c.Sources[0].Name
		if strings.HasSuffix(c.Listen, ":0") {
			send += " --url " + sourceURL(c, g.Addr(), c.Sources[0].Name)
		}
		if scenario.Of(c.Sources[0].Provider()) != nil {
			t.row("  "+a.command(send+" --scenario paid --order 1042"), "# play the callbacks of a payment")
			t.row("  "+a.command("orders show 1042"), "# see whether the order is paid")
		}
		t.row("  "+a.command(send), "# sign and post a sample event")
	}
	if len(c.APIs) > 0 {
		t.row("  "+a.command("send --api "+c.APIs[0].Name), "# send a signed request")
	}
	t.row("  "+a.command("events list"), "# see what is stored")
	_ = t.Flush() // A builder cannot fail.
	fmt.Fprintln(out, b.String())
}

// explainRejections runs outside the receiving path. It skips the rejections that arrive while it is busy.
func explainRejections(ctx context.Context, out io.Writer, g *server.Server, rejected <-chan ingress.Rejected) {
	for {
		select {
		case <-ctx.Done():
			return
		case r := <-rejected:
			// Let the request's own line come first.
			time.Sleep(10 * time.Millisecond)
			if hint := g.Rejections.Why(ctx, r.Source.Name, r.Request); hint != "" {
				fmt.Fprintf(out, "%9s%s  why: %s\n", "", r.Source.Name, safetext.Line(hint))
			}
		}
	}
}

func leftOutLines(n int) []byte { return fmt.Appendf(nil, "(%d lines left out)\n", n) }

// readableLog shows the gateway's log to a person, in one short line for each record.
type readableLog struct {
	out   io.Writer
	attrs []slog.Attr
}

func (readableLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (l readableLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return readableLog{l.out, slices.Concat(l.attrs, attrs)}
}

func (l readableLog) WithGroup(string) slog.Handler { return l }

func (l readableLog) Handle(_ context.Context, record slog.Record) error {
	attrs := slices.Clone(l.attrs)
	record.Attrs(func(attr slog.Attr) bool {
		attrs = append(attrs, attr)
		return true
	})
	v := map[string]string{}
	for _, attr := range attrs {
		v[attr.Key] = attr.Value.Resolve().String()
		if reason, ok := attr.Value.Any().(telemetry.Reason); ok {
			v[attr.Key] = reason.String() // A developer may see what the log leaves out.
		}
	}
	if v["source"] == demoSource {
		return nil
	}
	labelled := func(label, key string) string {
		if v[key] == "" || v[key] == "0" {
			return ""
		}
		return label + v[key]
	}

	var words []string
	switch record.Message {
	case telemetry.RequestMessage:
		words = []string{
			v["source"], "<- " + v["http_status"] + " " + v["verification_result"], v["reject_reason"], v["detail"],
			v["event_type"], v["webhook_id"], strings.TrimSpace(v["object_id"] + " " + v["status"]), v["id"],
		}
	case telemetry.APIMessage:
		words = []string{
			v["api"], "<- " + v["verification_result"], v["http_status"], v["reject_reason"], v["detail"],
			v["client"], v["method"] + " " + v["path"],
		}
	case telemetry.AttemptMessage:
		words = []string{
			v["source"], "-> " + v["destination"] + " " + v["result"], v["id"], "attempt " + v["attempt"],
			labelled("HTTP ", "http_status"), v["duration_ms"] + " ms", labelled("stale: ", "stale"),
			v["error"], labelled("next in ", "retry_in"),
		}
	case telemetry.FilteredMessage:
		words = []string{v["source"], "-x " + v["destination"] + " filtered", v["id"], v["type"], v["payment_id"], v["reason"]}
	case telemetry.PaymentMessage:
		words = []string{v["source"], "== " + v["type"], v["review"], v["payment_id"], labelled("order ", "order_id")}
		words = append(words, labelled("not announced to ", "not_announced_to"))
	case telemetry.LookupMessage:
		words = []string{v["source"], "?? lookup " + v["result"], v["payment_id"], v["status"], v["error"]}
	case telemetry.AlertMessage:
		words = []string{"alert " + v["state"] + ":", v["alert"], v["subject"]}
		if v["next_step"] != "" {
			words[2] += "\n" + v["summary"] + "\nNext: " + v["next_step"]
		}
	default:
		words = []string{record.Message}
		if record.Level > slog.LevelInfo {
			words[0] = strings.ToLower(record.Level.String()) + ": " + record.Message
		}
		for _, attr := range attrs {
			words = append(words, attr.Key+"="+v[attr.Key])
		}
	}
	line := strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), "  ")
	indented := strings.ReplaceAll(safetext.Block(line), "\n", "\n         ")
	_, err := fmt.Fprintln(l.out, record.Time.Format(time.TimeOnly), indented)
	return err
}
