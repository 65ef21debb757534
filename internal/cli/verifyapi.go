package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/apiproxy"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/spec"
)

// An apiVerdict is what verify --api prints.
type apiVerdict struct {
	Verified bool   `json:"verified"`
	Reason   string `json:"reason"`
	Hint     string `json:"hint"`
	Client   string `json:"client"`
	KeyID    string `json:"key_id"`
	// Signed is the text that the client had to sign.
	Signed string `json:"signed_text"`
}

func findAPI(c *config.Config, name string) (*spec.API, error) {
	if api := c.API(name); api != nil {
		return api, nil
	}
	var names []string
	for _, api := range c.APIs {
		names = append(names, api.Name)
	}
	if names == nil {
		return nil, usagef("the configuration has no apis")
	}
	return nil, notOneOf("api", name, names)
}

func (a *app) verifyAPI(ctx context.Context, o verifyOptions, file string, at time.Time) error {
	loader := a.loader()
	loader.Offline = true
	c, err := a.loadWith(loader)
	if err != nil {
		return err
	}
	api, err := findAPI(c, o.api)
	if err != nil {
		return err
	}
	if len(slices.Concat(slices.Collect(maps.Values(api.Guard.Clients))...)) == 0 {
		return usagef("the keys of %s are all in the store, which this command does not read", api.Name)
	}
	captured, err := a.readCapture(file, o.bodyFile)
	if err != nil {
		return err
	}
	e, err := apiproxy.Explain(ctx, api, c.APIs, captured, at)
	if err != nil {
		return fmt.Errorf("no verdict: %w", err)
	}
	v := apiVerdict{Verified: e.Err == nil, Reason: e.Reason, Hint: hintOf(e), Client: e.Client, KeyID: e.KeyID, Signed: e.Signed}
	if err := printResult(a, v, nil, a.printAPIVerdict); err != nil || v.Verified {
		return err
	}
	return exit{status: exitFailure}
}

func hintOf(e apiproxy.Explanation) string {
	switch e.Reason {
	case "":
		return "its nonce was not looked up, so the gateway may still refuse it as a replay"
	case "unknown_key":
		return e.Err.Error() + " in the file; this command does not read the keys in the store"
	case "stale_timestamp", "future_timestamp":
		return "the signature is genuine, but outside the time window: " + e.Err.Error() + "; set --at to when the request arrived"
	}
	return cmp.Or(e.Cause, e.Err.Error())
}

func (a *app) printAPIVerdict(v apiVerdict) error {
	t := newTable(a.stdout)
	if v.Verified {
		fmt.Fprintln(t, "verified")
		t.fact("  note", v.Hint)
	} else {
		fmt.Fprintln(t, "rejected:", v.Reason)
		t.fact("  why", v.Hint)
	}
	t.fact("  client", v.Client)
	t.fact("  key", v.KeyID)
	if v.Reason == "bad_signature" && v.Signed != "" {
		fmt.Fprint(t, "\nThe client must sign these lines, joined by line feeds, with none at the end:\n\n")
		for line := range strings.SplitSeq(v.Signed, "\n") {
			fmt.Fprintln(t, "  | "+safetext.Line(line))
		}
	}
	return t.Flush()
}
