package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/capture"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/httpx"
	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
)

type verifyOptions struct{ source, at, bodyFile string }

func (a *app) verifyCommand() *cobra.Command {
	var o verifyOptions
	command := &cobra.Command{
		Use:   "verify --source NAME [--at TIME] FILE",
		Short: "Judge a captured request offline, and explain a failure",
		Long: "Judge a raw HTTP request as the gateway would, without storing it. If it fails, the usual causes are\n" +
			"tried, and the one that makes the signature match is named. FILE may be - for standard input.",
		Example: "  postern verify --source shop --at 2027-01-01T12:00:00Z request.http\n  postern verify --source shop headers.txt --body body.json",
		Args:    cobra.ExactArgs(1),
		RunE:    run(func(ctx context.Context, args []string) error { return a.verify(ctx, o, args[0]) }),
	}
	a.sourceFlag(command, &o.source, "the source to judge for; optional if there is one")
	a.jsonFlag(command)
	command.Flags().StringVar(&o.at, "at", "", "judge as of this `TIME`, in Unix seconds or RFC 3339 (default: now)")
	command.Flags().StringVar(&o.bodyFile, "body", "", "take the body from this `FILE`, and only headers from the other")
	return command
}

// A verdict is what verify prints.
type verdict struct {
	Verified  bool          `json:"verified"`
	Reason    scheme.Reason `json:"reason"`
	Hint      string        `json:"hint"`
	KeyID     string        `json:"key_id"`
	EventID   string        `json:"event_id"`
	EventType string        `json:"event_type"`
	ObjectID  string        `json:"object_id"`
	Status    string        `json:"status"`
}

func (a *app) verify(ctx context.Context, o verifyOptions, file string) error {
	at := time.Now()
	if o.at != "" {
		var err error
		if at, err = api.ParseTime(o.at); err != nil {
			return usagef("--at must be Unix seconds, or RFC 3339 such as 2027-01-01T12:00:00Z")
		}
	}
	c, source, err := a.loadSource(o.source)
	if err != nil {
		return err
	}
	if len(source.Verifier.KeyIDs()) == 0 {
		return usagef("the keys of %s are all in the store, which this command does not read; use \"postern rejections show\"", source.Name)
	}
	captured, err := a.readCapture(file, o.bodyFile)
	if err != nil {
		return err
	}
	v, err := judge(ctx, c, source, captured, at)
	if err != nil {
		return fmt.Errorf("no verdict: %w", err)
	}
	if err := a.printVerdict(v); err != nil || v.Verified {
		return err
	}
	return exit{status: exitFailure}
}

func (a *app) readCapture(file, bodyFile string) (*http.Request, error) {
	saved, err := a.readInput(file)
	if err != nil {
		return nil, err
	}
	var separate []byte
	if bodyFile != "" {
		if separate, err = a.readInput(bodyFile); err != nil {
			return nil, err
		}
	}
	request, err := capture.Parse(saved, separate)
	if err != nil {
		return nil, usagef("%s: %w", file, err)
	}
	return request, nil
}

func judge(ctx context.Context, c *config.Config, source *spec.Source, captured *http.Request, at time.Time) (verdict, error) {
	request, err := httpx.ReadRequest(captured, body.NewBudget(2*scheme.LargestBody).Hold(nil), source.MaxBody)
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		return verdict{Reason: rejection.Reason, Hint: rejection.Detail}, nil
	} else if err != nil {
		return verdict{}, err
	}
	request.At = at
	proof, err := source.Verifier.Verify(ctx, request)
	if errors.Is(err, scheme.ErrTestNotice) {
		const hint = "it is the provider's test notice, which is acknowledged and not stored"
		return verdict{Verified: true, Hint: hint, KeyID: proof.KeyID}, nil
	}
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		return verdict{Reason: rejection.Reason, Hint: explain(ctx, c, source, request), KeyID: proof.KeyID}, nil
	} else if err != nil {
		return verdict{}, err
	}
	e := proof.Event()
	return verdict{Verified: true, KeyID: proof.KeyID, EventID: e.ID, EventType: e.Type, ObjectID: e.Object, Status: e.Status}, nil
}

func explain(ctx context.Context, c *config.Config, source *spec.Source, r scheme.Request) string {
	others := map[string]*scheme.Verifier{}
	for _, other := range c.Sources {
		if other.Name != source.Name {
			others[other.Name] = other.Verifier
		}
	}
	return source.Verifier.Explain(ctx, r, others)
}

func (a *app) printVerdict(v verdict) error {
	if a.json {
		return printJSON(a.stdout, v)
	}
	t := newTable(a.stdout)
	if v.Verified {
		fmt.Fprintln(t, "verified")
	} else {
		fmt.Fprintln(t, "rejected:", v.Reason)
	}
	t.fact("  why", v.Hint)
	t.fact("  key", v.KeyID)
	t.fact("  event", v.EventID)
	t.fact("  type", v.EventType)
	t.fact("  object", v.ObjectID)
	t.fact("  status", v.Status)
	return t.Flush()
}
