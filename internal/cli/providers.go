package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/verify/presets"
)

func (a *app) providersCommand() *cobra.Command {
	var asYAML bool
	command := &cobra.Command{
		Use:       "providers [NAME]",
		Short:     "List the presets, or show what one signs, leaves unsigned and dedupes on",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: presets.Names(),
		RunE: run(func(_ context.Context, args []string) error {
			switch {
			case len(args) == 1:
				return a.showProvider(args[0], asYAML)
			case asYAML:
				return usagef("--yaml needs a provider's name")
			default:
				return a.listProviders()
			}
		}),
	}
	a.jsonFlag(command)
	command.Flags().BoolVar(&asYAML, "yaml", false, "print the preset itself, to start a scheme from")
	return command
}

func (a *app) listProviders() error {
	var all []scheme.Description
	for _, name := range presets.Names() {
		s, err := scheme.Preset(name)
		if err != nil {
			return err
		}
		all = append(all, s.Describe())
	}
	if a.json {
		return printJSON(a.stdout, all...)
	}
	t := newTable(a.stdout)
	t.row("NAME", "PROVIDER", "ALGORITHM", "WINDOW", "EVIDENCE")
	for _, d := range all {
		var evidence string
		if d.WeakEvidence != "" {
			evidence = "weak"
		}
		t.row(d.Name, d.Title, d.Algorithm, d.Window, evidence)
	}
	return t.Flush()
}

func (a *app) showProvider(name string, asYAML bool) error {
	s, err := scheme.Preset(name)
	if err != nil {
		return usage(err)
	}
	if asYAML {
		text, _ := presets.Source(name)
		_, err := a.stdout.Write(text)
		return err
	}
	d := s.Describe()
	if a.json {
		return printJSON(a.stdout, d)
	}
	t := newTable(a.stdout)
	fmt.Fprintf(t, "%s: %s\n\n", d.Name, d.Title)
	for _, row := range d.Rows() {
		t.row(row[0], row[1])
	}
	for _, note := range d.Notes {
		t.row("Note", note)
	}
	return t.Flush()
}
