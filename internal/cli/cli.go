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
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// An exit is an error with its exit status. A nil err has been reported already.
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
	json           bool
	meter          *meter
}

// Main runs the command and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, meter: newMeter(stderr)}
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
		Use:   "postern",
		Short: "The guarded door for payment callbacks",
		Long: "Postern verifies a provider's callback, stores it once, acknowledges it, and delivers it to your app.\n" +
			`Start with "postern dev".`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVarP(&a.configFile, "config", "c", config.DefaultFile, "configuration `FILE`")
	root.AddCommand(a.devCommand(), a.serveCommand(), a.initCommand(), a.checkCommand(), a.sendCommand(), a.verifyCommand(),
		a.providersCommand(), a.eventsCommand(), a.destinationsCommand(), a.copyCommand(),
		a.keysCommand(), a.rejectionsCommand(), a.sourcesCommand(), a.paymentsCommand(), a.alertsCommand(), a.auditCommand(), a.statusCommand(), a.backupCommand())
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

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version + " " + info.GoVersion
	}
	return "(devel)"
}

// run gives every error of a command's own an exit status, so that those left
// without one are Cobra's, and so about usage.
func run(command func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		err := command(c.Context(), args)
		if _, ok := errors.AsType[exit](err); ok || err == nil {
			return err
		}
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusBadRequest {
			return usage(err)
		}
		return exit{exitFailure, err}
	}
}

func (a *app) loader() *config.Loader { return config.NewLoader(a.configFile, os.LookupEnv) }

// loadSource loads the configuration and finds a source in it. The name may be
// empty if there is only one.
func (a *app) loadSource(name string) (*config.Config, *spec.Source, error) {
	c, err := a.loader().Load()
	if err != nil {
		return nil, nil, usage(err)
	}
	a.warn(c)
	if name == "" && len(c.Sources) == 1 {
		name = c.Sources[0].Name
	}
	if source := c.Source(name); source != nil {
		return c, source, nil
	}
	if len(c.Sources) == 0 {
		return nil, nil, usagef("%s has no sources, only apis", a.configFile)
	}
	return nil, nil, usagef("--source must be one of %s", strings.Join(sourceNames(c), ", "))
}

func (a *app) warn(c *config.Config) {
	for _, warning := range c.Warnings {
		fmt.Fprintln(a.stderr, "warning:", warning)
	}
}

func sourceNames(c *config.Config) []string {
	names := make([]string, len(c.Sources))
	for i, s := range c.Sources {
		names[i] = s.Name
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
	// It fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(flag, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return options(), cobra.ShellCompDirectiveNoFileComp
	})
}

func (a *app) jsonFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON, one object a line")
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
