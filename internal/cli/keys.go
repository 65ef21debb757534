package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) keysCommand() *cobra.Command {
	list := a.holderFlags(&cobra.Command{Use: "list", Short: "Show each key's traffic, and whether it is safe to retire", Args: cobra.NoArgs})
	list.RunE = a.withClient(func(ctx context.Context, gateway client.Client, _ []string) error {
		result, err := client.Call[api.Result](ctx, gateway, http.MethodGet, "keys", params(list), nil)
		if err == nil && a.json {
			return printJSON(a.stdout, result.Keys...)
		}
		return printResult(a, result, err, a.printKeys)
	})
	a.jsonFlag(list)

	add := a.newKeyCommand("keys", &cobra.Command{
		Use: "add --source SOURCE --id ID", Short: "Store a key, read from standard input, beside the others",
		Long:    "Store a key, encrypted under master_key. It is read from standard input. Every node uses it by the time this returns.",
		Example: "  postern keys add --source shop --id v2 < secret.txt",
	})
	rotate := a.newKeyCommand("keys/rotate", &cobra.Command{
		Use: "rotate --source SOURCE", Short: "Store a key, read from standard input, and give the others an end",
		Long: "Store a key as add does, and have the others of its group expire after a grace period.\n" +
			"Then give the new key to the sender.",
		Example: "  postern keys rotate --source shop --grace 72h < secret.txt",
	})
	const defaultGrace = "a week plus the provider's retry horizon"
	rotate.Flags().String("grace", "", "the other keys stay valid for this `DURATION` (default: "+defaultGrace+")")

	retire := a.keyChangeCommand("keys/retire", &cobra.Command{Use: "retire --source SOURCE --id ID", Short: "End a key for good, and erase it if it is stored"})
	retire.Flags().Bool("force", false, "even if it is still needed, or the last one")
	extend := a.keyChangeCommand("keys/extend", &cobra.Command{Use: "extend --source SOURCE --id ID", Short: "Give a key more time, even if it has expired"})
	extend.Flags().String("grace", "", "it ends this `DURATION` from now, even if that is sooner (default: add "+defaultGrace+")")
	extend.Flags().Bool("forever", false, "it has no end, which undoes a rotation")

	reseal := calling(a, &cobra.Command{
		Use: "reseal", Short: "Encrypt every stored key under the first master_key",
		Long: "To replace the master key: set master_key to [NEW, OLD] on every node, run this, and take OLD out.",
	}, http.MethodPost, "keys/reseal", func(result api.Result) error {
		a.printWarnings(result)
		_, err := fmt.Fprintf(a.stdout, "Encrypted %s anew. Only the first master_key is needed now.\n", count(len(result.Keys), "key", "keys"))
		return err
	})
	return group("keys", "Rotate the keys of sources and API clients", list, add, rotate, retire, extend, reseal)
}

func (a *app) holderFlags(command *cobra.Command) *cobra.Command {
	a.sourceFlag(command, new(string), "the `SOURCE` whose key it is")
	command.Flags().String("api", "", "or else the `API`")
	command.Flags().String("client", "", "and its `CLIENT`")
	return command
}

func (a *app) keyChangeCommand(path string, command *cobra.Command) *cobra.Command {
	a.holderFlags(command).Flags().String("id", "", "the key's `ID`")
	return calling(a, command, http.MethodPost, path, a.printKeys)
}

func (a *app) newKeyCommand(path string, command *cobra.Command) *cobra.Command {
	flags := a.holderFlags(command).Flags()
	flags.String("id", "", "the new key's `ID`")
	flags.String("group", "", "its `GROUP`, where several secrets stay in use side by side")
	public := flags.Bool("public", false, "it is a public key, where a secret would be taken too")
	flags.String("algorithm", "", "for an API client's RSA key, its `ALGORITHM` under RFC 9421")
	flags.String("not-before", "", "it is valid from this `TIME`")
	flags.String("not-after", "", "it is valid until this `TIME`")
	a.jsonFlag(command)
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			// It may be the secret.
			return usagef("the key is read from standard input, which keeps it out of the shell's history; give no argument")
		}
		return nil
	}
	command.RunE = a.withClient(func(ctx context.Context, gateway client.Client, _ []string) error {
		text, err := a.readKey()
		if err != nil {
			return err
		}
		key := &api.NewKey{Secret: text}
		if *public {
			key = &api.NewKey{PublicKey: text}
		}
		result, err := client.Call[api.Result](ctx, gateway, http.MethodPost, path, params(command, "public"), key)
		return printResult(a, result, err, a.printKeys)
	})
	return command
}

// readKey reads as secret_file does, and shows nothing on a terminal.
func (a *app) readKey() (text string, err error) {
	var raw []byte
	if file, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		fmt.Fprint(a.stderr, "Paste the key, on one line, and press Enter: ")
		raw, err = term.ReadPassword(int(file.Fd()))
		fmt.Fprintln(a.stderr)
	} else {
		raw, err = io.ReadAll(io.LimitReader(a.stdin, api.MaxKeyBytes+1))
	}
	switch text = config.FileText(raw); {
	case err != nil:
		return "", fmt.Errorf("read the key: %w", err)
	case strings.TrimSpace(text) == "":
		return "", usagef("standard input is empty; give the key there, as in: postern keys add … < secret.txt")
	case len(raw) > api.MaxKeyBytes || !utf8.ValidString(text):
		return "", usagef("standard input is not a key: it must be text of at most 64 KiB")
	}
	return text, nil
}

func (a *app) printWarnings(result api.Result) {
	for _, warning := range result.Warnings {
		fmt.Fprintln(a.stderr, "warning:", safetext.Line(warning))
	}
}

func (a *app) printKeys(result api.Result) error {
	a.printWarnings(result)
	if len(result.Keys) == 0 {
		fmt.Fprintln(a.stderr, `No keys match. Add one with "postern keys add".`)
		return nil
	}
	t := newTable(a.stdout)
	t.row("OF", "ID", "FROM", "STATE", "ENDS", "FINGERPRINT", "EVENTS", "LAST USED", "SAFE TO RETIRE")
	for _, k := range result.Keys {
		holder, verdict := k.Source, "no: "
		if holder == "" {
			holder = k.API + "/" + k.Client
		}
		if k.SafeToRetire {
			verdict = "yes: "
		} else if k.State == "retired" || k.State == "unusable" || k.State == "unconfigured" {
			verdict = ""
		}
		if k.Group != "" {
			holder += " (" + k.Group + ")"
		}
		t.row(holder, k.ID, k.Origin, k.State, when(k.NotAfter), k.Fingerprint, number(k.Events), when(k.LastUsed), verdict+k.Why)
	}
	return t.Flush()
}
