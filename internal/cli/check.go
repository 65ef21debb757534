package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/yamlread"
)

// A checkResult is what check prints as JSON.
type checkResult struct {
	Valid    bool              `json:"valid"`
	Errors   yamlread.Problems `json:"errors"`
	Warnings yamlread.Problems `json:"warnings"`
}

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Validate the configuration, and the files and variables that it names",
		Args:  cobra.NoArgs,
		RunE: run(func(context.Context, []string) error {
			c, err := a.loader().Load()
			if a.json {
				return a.printCheck(c, err)
			}
			if err != nil {
				return usage(err)
			}
			a.warn(c)
			fmt.Fprintf(a.stdout, "%s is valid.\n", a.configFile)
			t := newTable(a.stdout)
			for _, s := range c.Sources {
				t.row("  POST /hooks/"+s.Name, s.Provider(), count(len(s.Verifier.KeyIDs()), "key", "keys"), count(len(s.Destinations), "destination", "destinations"))
			}
			for _, api := range c.APIs {
				t.row("  API "+api.Name, api.Listen, count(len(api.Guard.Clients), "client", "clients"), api.Upstream.String())
			}
			return t.Flush()
		}),
	}
	a.jsonFlag(command)
	return command
}

func (a *app) printCheck(c *config.Config, loadErr error) error {
	result := checkResult{Valid: loadErr == nil, Errors: yamlread.Problems{}, Warnings: yamlread.Problems{}}
	if loadErr == nil {
		result.Warnings = append(result.Warnings, c.Warnings...)
		return printJSON(a.stdout, result)
	}
	if !errors.As(loadErr, &result.Errors) {
		result.Errors = yamlread.Problems{{File: a.configFile, Text: loadErr.Error()}}
	}
	return exit{exitUsage, printJSON(a.stdout, result)}
}
