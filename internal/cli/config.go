package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/scenario"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/verify/presets"
)

func starterFlags(command *cobra.Command, starter *config.Starter, listen string) {
	flags := command.Flags()
	flags.StringVar(&starter.Provider, "provider", "stripe", "the new source's provider, one of \"postern providers\"")
	flags.StringVar(&starter.Source, "source", "", "the new source's `NAME` (default: the provider's name)")
	flags.StringVar(&starter.Forward, "forward", "", "deliver to your app at this `URL`")
	flags.StringVar(&starter.Format, "format", "",
		"what your app gets: `FORMAT` payment for messages such as payment.paid, or raw (the default) for the provider's bytes")
	flags.StringVar(&starter.Listen, "listen", listen, "the new configuration's public `ADDRESS`")
	flags.StringVar(&starter.AdminListen, "admin-listen", "127.0.0.1:8081", "the new configuration's admin `ADDRESS`")
	complete(command, "provider", presets.Names)
	complete(command, "format", formats)
}

func formats() []string { return []string{"raw", "payment"} }

// writeStarter returns fs.ErrExist if there is a configuration already.
func (a *app) writeStarter(starter config.Starter) error {
	starter.Source = cmp.Or(starter.Source, strings.ToLower(starter.Provider))
	store := filepath.Join(filepath.Dir(a.configFile), config.StarterStore)
	_, err := os.Stat(store)
	starter.HasStore = err == nil
	text, err := starter.Text()
	if err != nil {
		return usage(err)
	}
	if err = config.WriteNew(a.configFile, text); err == nil && starter.HasStore {
		fmt.Fprintf(a.stderr, "warning: the store %s exists, and the new file uses it. If it is encrypted, put its master key "+
			"in the new file. To start with no events, change the setting store.\n", safetext.Line(store))
	}
	return err
}

func (a *app) initCommand() *cobra.Command {
	var starter config.Starter
	command := newCommand("init", "Write a configuration to start from", "",
		"init --provider stripe --source shop --forward http://127.0.0.1:3000/hooks --format payment")
	starterFlags(command, &starter, ":8080")
	return run(command, func(context.Context, []string) error {
		if err := a.writeStarter(starter); errors.Is(err, fs.ErrExist) {
			return usagef("%s exists and is left as it is; name another file with -c", a.configFile)
		} else if err != nil {
			return err
		}
		if variables := starter.LookupVariables(); variables != nil {
			fmt.Fprintf(a.stdout, "Wrote %s. %s\nFill in what the file's comments ask for, then run \"%s\" and \"%s\".\n",
				a.configFile, askForVariables(variables), a.command("check --online"), a.command("serve"))
			return nil
		}
		fmt.Fprintf(a.stdout, "Wrote %s. Put the provider's key in it, then run \"%s\" and \"%s\".\n",
			a.configFile, a.command("check"), a.command("serve"))
		if scenario.Of(strings.ToLower(starter.Provider)) != nil {
			fmt.Fprintf(a.stdout, "To test your app with a made-up payment, run \"%s\".\n", a.command("send --scenario paid"))
		}
		return nil
	})
}

func askForVariables(variables []string) string {
	return "This provider's callbacks do not prove the money, so Postern must ask its API.\n" +
		"Set " + strings.Join(variables, " and ") + " in the environment."
}

func (a *app) providersCommand() *cobra.Command {
	command := newCommand("providers [NAME]", "List the presets, or show one's signed parts and dedupe key", "")
	command.Args, command.ValidArgs = cobra.MaximumNArgs(1), presets.Names()
	asYAML := command.Flags().Bool("yaml", false, "print the preset as YAML, as a start for your own scheme")
	return run(a.jsonFlag(command), func(_ context.Context, args []string) error {
		switch {
		case len(args) == 1:
			return a.showProvider(args[0], *asYAML)
		case *asYAML:
			return usagef("--yaml needs a provider's name")
		}
		return a.listProviders()
	})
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
	t.row("NAME", "PROVIDER", "ALGORITHM", "WINDOW", "LOOKUP", "EVIDENCE")
	for _, d := range all {
		var evidence string
		if d.WeakEvidence != "" {
			evidence = "weak"
		}
		t.row(d.Name, d.Title, d.Algorithm, d.Window, d.Lookup.Summary(), evidence)
	}
	return t.Flush()
}

func (a *app) showProvider(name string, asYAML bool) error {
	s, err := scheme.Preset(name)
	if err != nil {
		return usage(err)
	}
	if asYAML {
		text, _ := presets.Source(s.Name)
		_, err := a.stdout.Write(text)
		return err
	}
	return printResult(a, s.Describe(), nil, func(d scheme.Description) error {
		t := newTable(a.stdout)
		fmt.Fprintf(t, "%s: %s\n\n", d.Name, d.Title)
		for _, row := range d.Rows() {
			t.row(row[0], row[1])
		}
		for _, note := range d.Notes {
			t.row("Note", note)
		}
		for _, note := range d.Lookup.Notes {
			t.row("Lookup note", note)
		}
		return t.Flush()
	})
}
