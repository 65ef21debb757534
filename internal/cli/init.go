package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/verify/presets"
)

func starterFlags(command *cobra.Command, starter *config.Starter, listen string) {
	flags := command.Flags()
	flags.StringVar(&starter.Provider, "provider", "stripe", "the starter's provider, one of \"postern providers\"")
	flags.StringVar(&starter.Source, "source", "", "the starter's source `NAME` (default: the provider's)")
	flags.StringVar(&starter.Forward, "forward", "", "deliver to your app at this `URL`")
	flags.StringVar(&starter.Listen, "listen", listen, "the starter's public `ADDRESS`")
	flags.StringVar(&starter.AdminListen, "admin-listen", "127.0.0.1:8081", "the starter's admin `ADDRESS`")
	complete(command, "provider", presets.Names)
}

// writeStarter returns fs.ErrExist if there is a configuration already.
func (a *app) writeStarter(starter config.Starter) error {
	starter.Source = cmp.Or(starter.Source, starter.Provider)
	text, err := starter.Text()
	if err != nil {
		return usage(err)
	}
	return config.WriteNew(a.configFile, text)
}

func (a *app) initCommand() *cobra.Command {
	var starter config.Starter
	command := &cobra.Command{
		Use:     "init",
		Short:   "Write a configuration to start from",
		Example: "  postern init --provider stripe --source shop --forward http://127.0.0.1:3000/hooks",
		Args:    cobra.NoArgs,
		RunE: run(func(context.Context, []string) error {
			if err := a.writeStarter(starter); errors.Is(err, fs.ErrExist) {
				return usagef("%s exists and is left as it is; name another file with -c", a.configFile)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Wrote %s. Put the provider's key in it, then run \"%s\" and \"%s\".\n", a.configFile, a.command("check"), a.command("serve"))
			return nil
		}),
	}
	starterFlags(command, &starter, ":8080")
	return command
}
