package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
)

func (a *app) keysCommand() *cobra.Command {
	list := wholeList(a, "Show each key's traffic, and whether it is safe to retire", "keys",
		func(list api.Keys) []api.Key { return list.Keys }, a.printKeys)
	add := a.newKeyCommand("keys", newCommand("add --source SOURCE --id ID", "Add a key, read from standard input",
		"Store a key from standard input, encrypted under master_key. Every node uses it by the time this returns.",
		"keys add --source shop --id v2 < secret.txt"))
	rotate := a.newKeyCommand("keys/rotate", newCommand("rotate --source SOURCE",
		"Add a key, read from standard input, and set when the old keys expire",
		"Store a key as add does. The other keys of its group expire after a grace period.\n"+
			"Then give the new key to the sender.",
		"keys rotate --source shop --grace 72h < secret.txt"))
	const usual = "a week plus the provider's retry horizon"
	rotate.Flags().String("grace", "", "the other keys stay valid for this `DURATION` (default: "+usual+")")

	retire := a.keyChangeCommand("retire", "Stop accepting a key permanently, and erase it if it is stored")
	retire.Flags().Bool("force", false, "retire the key even if it is still needed, or is the last one")
	extend := a.keyChangeCommand("extend", "Give a key more time, even if it has expired")
	extend.Flags().String("grace", "", "expire this `DURATION` from now, even if sooner (default: add "+usual+")")
	extend.Flags().Bool("forever", false, "the key never expires")
	extend.Flags().String("if-ends", "", "change nothing unless the key now expires at this `TIME`")
	undo := a.keyChangeCommand("undo", "Undo a rotation: retire the new key, and keep the key before it valid")
	undo.Flags().Lookup("id").Usage = "the new key's `ID`"
	undo.Flags().Bool("force", false, "retire the new key even if the sender uses it")

	reseal := newCommand("reseal", "Encrypt every stored key under the first master_key",
		"To replace the master key: set master_key to [NEW, OLD] on every node, run this, and then remove OLD.\n"+
			"This also covers encrypted payloads, and rewrites none of them.")
	calling(a, reseal, http.MethodPost, "keys/reseal", func(result api.Result) error {
		a.printWarnings(result)
		if slices.Contains(result.Details, model.ResealedPayloads) {
			return a.say("Encrypted %s and %s again. Only the first master_key is needed now.\n"+
				"Keep the old master key for as long as you keep earlier backups.",
				count(len(result.Keys), "stored key"), model.ResealedPayloads)
		}
		if len(result.Details) == 0 {
			return a.say("Encrypted 0 keys again.")
		}
		return a.say("Encrypted %s again. Only the first master_key is needed now.", count(len(result.Keys), "key"))
	})
	return group("keys", "Rotate the keys of sources and API clients",
		a.holderFlags(list), add, rotate, undo, retire, extend, reseal)
}

func (a *app) holderFlags(command *cobra.Command) *cobra.Command {
	a.sourceFlag(command, new(string), "the `SOURCE` that the key belongs to")
	command.Flags().String("api", "", "the `API` that the key belongs to; use it with --client, instead of --source")
	command.Flags().String("client", "", "the API's `CLIENT` that the key belongs to")
	return command
}

func (a *app) keyChangeCommand(verb, short string) *cobra.Command {
	command := a.holderFlags(newCommand(verb+" --source SOURCE --id ID", short, ""))
	command.Flags().String("id", "", "the key's `ID`")
	return calling(a, command, http.MethodPost, "keys/"+verb, a.printKeyChange)
}

func (a *app) newKeyCommand(path string, command *cobra.Command) *cobra.Command {
	flags := a.holderFlags(command).Flags()
	flags.String("id", "", "the new key's `ID`")
	flags.String("group", "", "the key's `GROUP`, if several secrets stay in use at the same time")
	public := flags.Bool("public", false, "the key is a public key; needed only if a secret would also be valid here")
	flags.Bool("strict", false, "refuse a secret that looks damaged, such as one in quotes, instead of warning about it")
	flags.String("algorithm", "", "for an API client's RSA key, its `ALGORITHM` under RFC 9421")
	flags.String("not-before", "", "the key is valid from this `TIME`")
	flags.String("not-after", "", "the key is valid until this `TIME`")
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 { // The argument may be the secret, so the error does not quote it.
			return usagef("the key is read from standard input, to keep it out of shell history; give no argument")
		}
		return nil
	}
	return a.remote(command, func(r remote) error {
		text, err := a.readKey()
		if err != nil {
			return err
		}
		key := &api.NewKey{Secret: text}
		if *public {
			key = &api.NewKey{PublicKey: text}
		}
		result, err := client.Call[api.Result](r.ctx, r.client, http.MethodPost, path, r.query, key)
		return printResult(a, result, err, a.printKeyChange)
	})
}

// readKey reads a key in the same way as secret_file. It does not echo the key on a terminal.
func (a *app) readKey() (text string, err error) {
	var raw []byte
	if file, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		fmt.Fprint(a.stderr, "Paste the key, on one line, and press Enter: ")
		raw, err = term.ReadPassword(int(file.Fd()))
		fmt.Fprintln(a.stderr)
	} else {
		raw, err = io.ReadAll(io.LimitReader(a.stdin, api.MaxKeyBytes+1))
	}
	text = config.FileText(raw)
	switch {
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

func (a *app) printKeys(keys []api.Key) error {
	if len(keys) == 0 {
		fmt.Fprintln(a.stderr, `No keys match. Add one with "postern keys add".`)
		return nil
	}
	t := newTable(a.stdout)
	t.row("OF", "ID", "FROM", "STATE", "ENDS", "FINGERPRINT", "EVENTS", "LAST USED", "SAFE TO RETIRE")
	for _, k := range keys {
		holder, why := k.Name(), k.Why
		if k.Group != "" {
			holder += " (" + k.Group + ")"
		}
		if k.SafeToRetire {
			why = "yes: " + why
		} else if k.State != "retired" && k.State != "unusable" && k.State != "unconfigured" {
			why = "no: " + why
		}
		t.row(holder, k.ID, k.Origin, k.State, when(k.NotAfter), k.Fingerprint, number(k.Events), when(k.LastUsed), why)
	}
	return t.Flush()
}

func (a *app) printKeyChange(result api.Result) error {
	// Standard output has only the table, which scripts may read.
	for _, detail := range result.Details {
		fmt.Fprintln(a.stderr, safetext.Line(detail))
	}
	a.printWarnings(result)
	return a.printKeys(result.Keys)
}
