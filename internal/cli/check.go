package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/lookups"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/providerapi"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// A checkResult is what check prints as JSON. Valid is only about the configuration.
type checkResult struct {
	Valid    bool              `json:"valid"`
	Errors   yamlread.Problems `json:"errors"`
	Warnings yamlread.Problems `json:"warnings"`
	Lookups  []lookupCheck     `json:"lookups,omitempty"`
	// Unchecked lists what --no-secrets has passed over.
	Unchecked yamlread.Problems `json:"unchecked,omitempty"`
}

// A lookupCheck describes one source that has a lookup. Result is empty unless its API was tried.
type lookupCheck struct {
	Source  string `json:"source"`
	Confirm bool   `json:"confirm"`
	Result  string `json:"result,omitempty"`
	Error   string `json:"error,omitempty"`
}

// The results of trying an API.
const (
	keyAccepted = "ok"
	keyWrong    = "wrong_key"
	keyUntried  = "failed"
)

func (a *app) checkCommand() *cobra.Command {
	command := newCommand("check", "Validate the configuration, and the files and variables that it names", "",
		"check", "check --online", "check --no-secrets")
	online := command.Flags().Bool("online", false, "also try each source's API key at its provider")
	noSecrets := command.Flags().Bool("no-secrets", false, "skip variables and files that are missing, and list them; for CI")
	command.MarkFlagsMutuallyExclusive("online", "no-secrets")
	return run(a.jsonFlag(command), func(ctx context.Context, _ []string) error {
		if *noSecrets {
			return a.checkWithoutSecrets()
		}
		loader := a.loader()
		loader.StoredNames = func(store string) (model.StoredNames, error) { return server.StoredNames(ctx, store) }
		if a.json {
			return a.checkAsJSON(ctx, loader, *online)
		}
		c, err := a.loadWith(loader)
		if err != nil {
			return err
		}
		if err := a.printConfig(c); err != nil || !*online {
			return err
		}
		return a.printKeyChecks(checkLookups(ctx, c, true))
	})
}

func (a *app) checkWithoutSecrets() error {
	warnings, unchecked, err := a.loader().CheckWithoutSecrets()
	if a.json {
		result := a.resultOf(err)
		result.Warnings, result.Unchecked = append(result.Warnings, warnings...), unchecked
		if failure := printJSON(a.stdout, result); err == nil {
			return failure
		}
		return exit{status: exitUsage}
	}
	if err != nil {
		return usage(err)
	}
	a.warn(warnings)
	fmt.Fprintf(a.stdout, "%s is valid, as far as it was checked. The store was not read.\n", a.configFile)
	if len(unchecked) == 0 {
		return nil
	}
	return a.say("These values were not checked, nor the rules that depend on them:\n%s", safetext.Block(unchecked.Error()))
}

// resultOf returns the result for the error of a load, which may be nil.
func (a *app) resultOf(err error) checkResult {
	result := checkResult{Valid: err == nil, Errors: yamlread.Problems{}, Warnings: yamlread.Problems{}}
	if err != nil && !errors.As(err, &result.Errors) {
		result.Errors = yamlread.Problems{{File: a.configFile, Text: err.Error()}}
	}
	return result
}

func (a *app) printConfig(c *config.Config) error {
	fmt.Fprintf(a.stdout, "%s is valid.\n", a.configFile)
	t := newTable(a.stdout)
	for _, s := range c.Sources {
		route := "  " + strings.Join(s.Scheme.HTTPMethods(), ", ") + " /hooks/" + s.Name
		cells := []string{route, s.Provider(), count(len(s.Verifier.KeyIDs()), "key"), count(len(s.Destinations), "destination")}
		switch {
		case s.Lookup == nil:
		case confirms(&s):
			cells = append(cells, "confirms by lookup")
		default:
			cells = append(cells, "looks up, but does not confirm")
		}
		t.row(cells...)
	}
	for _, api := range c.APIs {
		t.row("  API "+api.Name, api.Listen, count(len(api.Guard.Clients), "client"), api.Upstream.String())
	}
	return t.Flush()
}

// confirms needs a source that has a lookup.
func confirms(s *spec.Source) bool { return s.Lookup.Confirm || s.Scheme.OnlyHints() }

func (a *app) checkAsJSON(ctx context.Context, loader *config.Loader, online bool) error {
	c, err := loader.Load()
	result := a.resultOf(err)
	if err != nil {
		return exit{exitUsage, printJSON(a.stdout, result)}
	}
	result.Warnings, result.Lookups = append(result.Warnings, c.Warnings...), checkLookups(ctx, c, online)
	if err := printJSON(a.stdout, result); err != nil {
		return err
	}
	return failureOf(result.Lookups)
}

// checkLookups contacts nobody unless online is set. It asks all APIs at once, so their timeouts do not add up.
func checkLookups(ctx context.Context, c *config.Config, online bool) (checks []lookupCheck) {
	for _, s := range c.Sources {
		if s.Lookup != nil {
			checks = append(checks, lookupCheck{Source: s.Name, Confirm: confirms(&s)})
		}
	}
	if !online {
		return checks
	}
	client := httpclient.New()
	defer client.CloseIdleConnections()
	var asking sync.WaitGroup
	for i := range checks {
		check := &checks[i]
		asking.Go(func() { check.record(lookups.Client(c.Source(check.Source), client).Check(ctx)) })
	}
	asking.Wait()
	return checks
}

func (c *lookupCheck) record(err error) {
	switch {
	case err == nil:
		c.Result = keyAccepted
	case providerapi.IsFailure(err, lookup.Denied):
		c.Result, c.Error = keyWrong, err.Error()
	default:
		c.Result, c.Error = keyUntried, err.Error()
	}
}

func (a *app) printKeyChecks(checks []lookupCheck) error {
	if len(checks) == 0 {
		return a.say("\nNo source has a lookup, so there is no API key to try.")
	}
	fmt.Fprintln(a.stdout)
	for _, c := range checks {
		text := "the provider's API accepts the key."
		switch c.Result {
		case keyWrong:
			text = "wrong API key. " + c.Error
		case keyUntried:
			text = "the key could not be tried. " + c.Error
		}
		fmt.Fprintf(a.stdout, "%s: %s\n", c.Source, safetext.Line(text))
	}
	return failureOf(checks)
}

// failureOf returns nil if no API has failed.
func failureOf(checks []lookupCheck) error {
	var failed []string
	for _, c := range checks {
		if c.Error != "" {
			failed = append(failed, c.Source)
		}
	}
	if failed == nil {
		return nil
	}
	return fmt.Errorf("lookups do not work for %s", strings.Join(failed, ", "))
}
