// Package cli is the postern command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// An exit is an error with its exit status. If err is nil, the error has already been reported.
type exit struct {
	status int
	err    error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

// usage marks a fault in the command line or the configuration.
func usage(err error) error { return exit{exitUsage, err} }

func usagef(format string, args ...any) error { return usage(fmt.Errorf(format, args...)) }

// An app is one run of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	configFile     string
	server         serverOptions
	json, csv      bool
	meter          *meter
}

// Main runs the command and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, meter: &meter{to: stderr, on: isTerminal(stderr)}}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	e, ran := errors.AsType[exit](err)
	if !ran {
		e = exit{exitUsage, fmt.Errorf("%w\nRun \"%s --help\" for usage", err, command.CommandPath())}
	}
	if _, located := errors.AsType[yamlread.Problems](e.err); located {
		fmt.Fprintln(stderr, safetext.Block(e.err.Error()))
	} else if e.err != nil {
		fmt.Fprintln(stderr, "postern:", safetext.Block(e.err.Error()))
	}
	return e.status
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use: "postern", Short: "A gateway for payment callbacks", Version: version(),
		Long: "Postern verifies a provider's callback, stores it once, acknowledges it, " +
			"and delivers it to your app.\nStart with \"postern dev\".",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().StringVarP(&a.configFile, "config", "c", config.DefaultFile, "configuration `FILE`")
	root.AddCommand(a.devCommand(), a.serveCommand(), a.listenCommand(), a.initCommand(), a.checkCommand(), a.sendCommand(),
		a.verifyCommand(), a.providersCommand(), a.eventsCommand(), a.destinationsCommand(), a.copyCommand(),
		a.keysCommand(), a.rejectionsCommand(), a.sourcesCommand(), a.paymentsCommand(), a.ordersCommand(),
		a.findCommand(), a.alertsCommand(), a.auditCommand(), a.statusCommand(), a.backupCommand())
	a.explainLocalCommands(root)
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.HasSubCommands() {
			// Cobra would answer a misspelt subcommand with help and success.
			command.Args = cobra.NoArgs
			command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
		}
	}
	return root
}

// newCommand returns a command that takes no arguments. Long may be empty. Examples leave out the program's name.
func newCommand(use, short, long string, examples ...string) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Long: long, Args: cobra.NoArgs}
	if len(examples) > 0 {
		command.Example = "  postern " + strings.Join(examples, "\n  postern ")
	}
	return command
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version + " " + info.GoVersion
	}
	return "(devel)"
}

// run sets what a command does. It gives each error an exit status, so one without is a usage error from Cobra.
func run(command *cobra.Command, do func(ctx context.Context, args []string) error) *cobra.Command {
	command.RunE = func(_ *cobra.Command, args []string) error {
		err := do(command.Context(), args)
		if _, ok := errors.AsType[exit](err); ok || err == nil {
			return err
		}
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusBadRequest {
			return usage(err)
		}
		return exit{exitFailure, err}
	}
	return command
}

func (a *app) loader() *config.Loader { return config.NewLoader(a.configFile, os.LookupEnv) }

// loadSource loads the configuration and finds a source in it. The name may be empty if there is only one source.
// It leaves out the lookups, because signing and verifying need no API key.
func (a *app) loadSource(name string) (*config.Config, *spec.Source, error) {
	loader := a.loader()
	loader.Offline = true
	c, err := a.loadWith(loader)
	if err != nil {
		return nil, nil, err
	}
	if name == "" && len(c.Sources) == 1 {
		name = c.Sources[0].Name
	}
	if source := c.Source(name); source != nil {
		return c, source, nil
	}
	if len(c.Sources) == 0 {
		return nil, nil, usagef("%s has no sources, only apis; name one with --api", a.configFile)
	}
	return nil, nil, notOneOf("source", name, sourceNames(c))
}

// notOneOf is the error for a flag that names nothing in the configuration.
func notOneOf(flag, given string, known []string) error {
	rule := "--" + flag + " must be one of " + strings.Join(known, ", ")
	if given == "" {
		return usage(errors.New(rule))
	}
	return usagef("%s %q not found%s; %s", flag, given, name.Suggest(given, known), rule)
}

// load loads the configuration, and prints its warnings.
func (a *app) load() (*config.Config, error) { return a.loadWith(a.loader()) }

func (a *app) loadWith(loader *config.Loader) (*config.Config, error) {
	c, err := loader.Load()
	if err != nil {
		return nil, usage(err)
	}
	a.warn(c.Warnings)
	return c, nil
}

func (a *app) warn(warnings yamlread.Problems) {
	for _, warning := range warnings {
		fmt.Fprintln(a.stderr, "warning:", warning)
	}
}

func sourceNames(c *config.Config) (names []string) {
	for _, s := range c.Sources {
		names = append(names, s.Name)
	}
	return names
}

func (a *app) sourceFlag(command *cobra.Command, name *string, help string) {
	command.Flags().StringVar(name, "source", "", help)
	complete(command, "source", func() []string {
		if c, err := a.loader().Load(); err == nil {
			return sourceNames(c)
		}
		return nil
	})
}

func complete(command *cobra.Command, flag string, options func() []string) {
	list := func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return options(), cobra.ShellCompDirectiveNoFileComp
	}
	_ = command.RegisterFlagCompletionFunc(flag, list) // It fails only for a flag that does not exist.
}

func (a *app) jsonFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON, with each object on its own line")
	return command
}

// csvFlag needs a command that already has --json.
func (a *app) csvFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.csv, "csv", false, "print every row as CSV, for a spreadsheet")
	command.MarkFlagsMutuallyExclusive("json", "csv")
}

// readInput reads a file, or standard input for "-".
func (a *app) readInput(name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(a.stdin)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, usage(err)
	}
	return data, nil
}
