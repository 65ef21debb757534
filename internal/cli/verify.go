package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/capture"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/httpx"
	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
)

type verifyOptions struct{ source, api, at, bodyFile string }

func (a *app) verifyCommand() *cobra.Command {
	command := newCommand("verify (--source NAME | --api NAME) [--at TIME] FILE",
		"Verify a saved request without a gateway, and explain a failure",
		"Verify a raw HTTP request as the gateway would, without storing it. If it fails, Postern tries the usual\n"+
			"causes, and names the one that makes the signature match. FILE may be - for standard input.",
		"verify --source shop --at 2027-01-01T12:00:00Z request.http",
		"verify --source shop headers.txt --body body.json", "verify --api payouts request.http")
	command.Args = cobra.ExactArgs(1)
	var o verifyOptions
	a.sourceFlag(command, &o.source, "the source that the request is for; optional if there is only one")
	command.Flags().StringVar(&o.api, "api", "", "the `NAME` of the guarded API that the request is for")
	command.MarkFlagsMutuallyExclusive("source", "api")
	command.Flags().StringVar(&o.at, "at", "", "verify as of this `TIME`, in Unix seconds or RFC 3339 (default: now)")
	command.Flags().StringVar(&o.bodyFile, "body", "", "read the body from this `FILE`, and headers from the other")
	return run(a.jsonFlag(command), func(ctx context.Context, args []string) error { return a.verify(ctx, o, args[0]) })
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
	// Answer is the body of the success response, if the provider needs a special one.
	Answer string `json:"answer,omitempty"`
	// Payments holds what this one request says. It is never nil.
	Payments []inbox.PaymentData `json:"payments"`
}

func (a *app) verify(ctx context.Context, o verifyOptions, file string) error {
	at, ok := api.ParseTime(cmp.Or(o.at, "now"))
	if !ok {
		return usagef("--at must be %s", api.TimeFormats)
	}
	if o.api != "" {
		return a.verifyAPI(ctx, o, file, at)
	}
	c, source, err := a.loadSource(o.source)
	if err != nil {
		return err
	}
	if len(source.Verifier.KeyIDs()) == 0 && source.Scheme.NeedsKeys() {
		return usagef("the keys of %s are all in the store, which this command does not read; "+
			`use "postern rejections show"`, source.Name)
	}
	captured, err := a.readCapture(file, o.bodyFile)
	if err != nil {
		return err
	}
	v, err := verifyCapture(ctx, c, source, captured, at)
	if err != nil {
		return fmt.Errorf("no verdict: %w", err)
	}
	if v.Payments == nil {
		v.Payments = []inbox.PaymentData{}
	}
	if err := printResult(a, v, nil, a.printVerdict); err != nil || v.Verified {
		return err
	}
	return exit{status: exitFailure}
}

func (a *app) readCapture(file, bodyFile string) (*http.Request, error) {
	saved, err := a.readInput(file)
	var separate []byte
	if err == nil && bodyFile != "" {
		separate, err = a.readInput(bodyFile)
	}
	if err != nil {
		return nil, err
	}
	request, err := capture.Parse(saved, separate)
	if err != nil {
		return nil, usagef("%s: %w", file, err)
	}
	return request, nil
}

func verifyCapture(
	ctx context.Context, c *config.Config, source *spec.Source, captured *http.Request, at time.Time,
) (verdict, error) {
	request, err := httpx.ReadRequest(captured, body.NewBudget(2*scheme.MaxBodyLimit).Hold(nil), source.MaxBody)
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		return verdict{Reason: rejection.Reason, Hint: rejection.Detail}, nil
	} else if err != nil {
		return verdict{}, err
	}
	request.At = at
	source.Verifier.SetTarget(&request, pathAfter(source, captured.URL))
	proof, err := source.Verifier.Verify(ctx, request)
	if errors.Is(err, scheme.ErrTestNotice) {
		const hint = "it is the provider's test notice, which is acknowledged and not stored"
		return verdict{Verified: true, Hint: hint, KeyID: proof.KeyID}, nil
	}
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		others := map[string]*scheme.Verifier{}
		for _, other := range c.Sources {
			others[other.Name] = other.Verifier
		}
		delete(others, source.Name)
		hint := source.Verifier.Explain(ctx, request, others)
		return verdict{Reason: rejection.Reason, Hint: hint, KeyID: proof.KeyID}, nil
	} else if err != nil {
		return verdict{}, err
	}
	if source.Scheme.OnlyHints() {
		return describeHint(source, &proof, proof.Body()), nil
	}
	e := proof.Event()
	v := verdict{
		Verified: true, KeyID: proof.KeyID, EventID: e.ID, EventType: e.Type, ObjectID: e.Object, Status: e.Status,
	}
	if answer := proof.Answer(); answer != nil {
		v.Answer = answer.Body
	}
	for _, report := range source.Scheme.Reports(proof.Body()) {
		v.Payments = append(v.Payments, report.Data(source.Name, source.Scheme.Name))
	}
	return v, nil
}

// describeHint shows what a callback claims, or else only the payment that it names.
func describeHint(source *spec.Source, proof *scheme.Proof, body []byte) verdict {
	v := verdict{Verified: true, KeyID: proof.KeyID}
	hints, err := proof.Hints()
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		return verdict{Reason: rejection.Reason, Hint: rejection.Detail, KeyID: proof.KeyID}
	}
	v.Hint = "it names nothing to look up, so it is acknowledged and not stored"
	var hint payment.Hint
	if len(hints) > 0 {
		hint = hints[0]
		v.Hint, v.ObjectID = "it is only a hint: Postern believes nothing in it, and asks the provider's API", hint.ID
	}
	claims := source.Scheme.Claims(body)
	if len(claims) == 0 && hint.Kind != "" {
		claims = append(claims, payment.Report{Kind: hint.Kind, ID: hint.ID})
	}
	for _, report := range claims {
		v.Payments = append(v.Payments, report.Data(source.Name, source.Scheme.Name))
	}
	return v
}

func (a *app) printVerdict(v verdict) error {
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
	for _, p := range v.Payments {
		t.fact("  "+p.Kind, describeReport(p))
	}
	return t.Flush()
}

// describeReport returns a line such as "pi_1: paid, order 1042, price 20.00 USD".
func describeReport(p inbox.PaymentData) string {
	facts := []string{cmp.Or(p.Outcome, "no outcome")}
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, label+" "+value)
		}
	}
	add("order", p.OrderID)
	add("price", amountOf(p.Price))
	add("due", amountOf(p.Due))
	add("received", amountOf(p.Received))
	add("refunded", amountOf(p.Refunded))
	add("disputed", amountOf(p.Disputed))
	return p.PaymentID + ": " + strings.Join(append(facts, p.Flags...), ", ")
}
