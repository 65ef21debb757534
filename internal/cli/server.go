package cli

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/admin/client"
	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/keyring"
)

// This file finds the gateway that a command calls, and the token for it.

const (
	serverVariable = "POSTERN_SERVER"
	tokenVariable  = "POSTERN_TOKEN"
)

// serverOptions hold the flags, without the variables that may stand in for them.
type serverOptions struct {
	url, tokenFile, caFile string
	timeout                time.Duration
}

func (a *app) serverFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&a.server.url, "server", "",
		"call the admin address at this `URL`, and need no configuration file (or set POSTERN_SERVER)")
	flags.StringVar(&a.server.tokenFile, "token-file", "",
		"read the admin token from this `FILE` (or set POSTERN_TOKEN or POSTERN_TOKEN_FILE)")
	flags.StringVar(&a.server.caFile, "ca-file", "", "also trust the CA in this PEM `FILE` (or set POSTERN_CA_FILE)")
	flags.DurationVar(&a.server.timeout, "timeout", 0,
		"give up if the gateway is silent for this `DURATION` (default with --server: 1m, or 1h for changes and exports)")
}

// flags repeats the given flags, for a command that is suggested to the user.
func (o serverOptions) flags() (text string) {
	for _, flag := range [][2]string{{"server", o.url}, {"token-file", o.tokenFile}, {"ca-file", o.caFile}} {
		if flag[1] != "" {
			text += " --" + flag[0] + " " + safetext.ShellWord(flag[1])
		}
	}
	return text
}

// adminClient returns the client for --server, or else for the gateway of the configuration file.
func (a *app) adminClient(command *cobra.Command) (c client.Client, err error) {
	c.Server, err = a.serverURL(command)
	if err == nil {
		c.Token, err = a.givenToken()
	}
	switch {
	case err != nil:
		return c, usage(err)
	case c.Server == nil && a.server.caFile != "":
		return c, usagef("--ca-file goes with --server")
	case c.Server == nil:
		return a.configuredClient(c.Token, true)
	}

	local := isLocalHost(c.Server.Hostname())
	if c.Token.Reveal() == "" {
		// The token of a file that merely lies in this folder is not sent to another machine.
		if _, err := os.Stat(a.configFile); !command.Flags().Changed("config") && (err != nil || !local) {
			return c, usagef("%s needs an admin token; set POSTERN_TOKEN, or name its file with --token-file", c.Server)
		}
		configured, err := a.configuredClient(c.Token, false)
		if err != nil {
			return c, err
		}
		c.Token = configured.Token
	}
	if c.Server.Scheme == "http" && !local {
		fmt.Fprintf(a.stderr, "warning: the token and the answers travel unencrypted to %s; use https://\n", c.Server.Host)
	}
	c.Roots, err = trustedRoots(cmp.Or(a.server.caFile, os.Getenv("POSTERN_CA_FILE")))
	return c, err
}

// serverURL returns nil for the gateway of the configuration file. A flag wins over a variable, and so does -c.
func (a *app) serverURL(command *cobra.Command) (*url.URL, error) {
	name, text := "--server", a.server.url
	if !command.Flags().Changed("server") {
		name, text = serverVariable, os.Getenv(serverVariable)
		if text == "" || command.Flags().Changed("config") {
			return nil, nil
		}
	}
	u, err := client.ParseServer(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	return u, nil
}

// givenToken returns the token from a flag or a variable. It is empty if there is none.
func (a *app) givenToken() (keyring.Secret, error) {
	token, file := strings.TrimSpace(os.Getenv(tokenVariable)), a.server.tokenFile
	if file == "" && token == "" {
		file = os.Getenv(tokenVariable + "_FILE")
	}
	if file == "" {
		return keyring.NewSecret(token), nil
	}
	token, err := readSecretFile(file, "the token's file")
	return keyring.NewSecret(token), err
}

// readSecretFile leaves the file's name out of its errors, because that may be the secret itself, given by mistake.
func readSecretFile(file, what string) (string, error) {
	raw, err := os.ReadFile(file) //nolint:gosec // The user names their own file.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("cannot read %s: %w", what, pathErr.Err)
	}
	secret := strings.TrimSpace(config.FileText(raw))
	if secret == "" || strings.ContainsAny(secret, "\r\n") {
		return "", fmt.Errorf("%s must have one line, and nothing else", what)
	}
	return secret, nil
}

// configuredClient returns the client for the file's admin_listen. A given token replaces the file's.
// Without forAddress, only the client's token is wanted.
func (a *app) configuredClient(given keyring.Secret, forAddress bool) (client.Client, error) {
	settings, err := a.loader().LoadAdmin(given)
	if _, statErr := os.Stat(a.configFile); err != nil && errors.Is(statErr, fs.ErrNotExist) {
		err = fmt.Errorf("%w\nTo call a gateway without that file, use --server URL", err)
	}
	if err != nil {
		return client.Client{}, usage(err)
	}
	c := client.Client{Address: config.Reachable(settings.Listen)}
	c.Token, err = settings.Token()
	if err == nil && forAddress {
		c.Pinned, err = settings.Certificate()
	}
	return c, err
}

// trustedRoots returns the system's authorities and those in a file. Without a file it returns nil, for the system's.
func trustedRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	raw, err := os.ReadFile(file) //nolint:gosec // The user names their own file.
	if err != nil {
		return nil, usagef("read the CA's certificate: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM([]byte(config.FileText(raw))) {
		return nil, usagef("%s has no PEM certificate, which starts with -----BEGIN CERTIFICATE-----", file)
	}
	return roots, nil
}

// isLocalHost reports whether a host's name or address can only mean this machine. It asks no DNS server.
func isLocalHost(host string) bool {
	addr, err := netip.ParseAddr(host)
	host = strings.ToLower(host)
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}

// explainLocalCommands makes each command that calls no admin API refuse --server, and say why. Those that could be
// taken to act on the gateway in POSTERN_SERVER say that they do not.
func (a *app) explainLocalCommands(command *cobra.Command) {
	for _, sub := range command.Commands() {
		a.explainLocalCommands(sub)
	}
	if command.HasSubCommands() || command.Flags().Lookup("server") != nil {
		return
	}
	command.Flags().String("server", "", "")
	_ = command.Flags().MarkHidden("server") // The flag exists.
	instead, mayMislead := map[string]string{
		"send":   "it signs with the keys in the configuration file, and posts to that file's gateway or to --url",
		"replay": "it signs with the keys in the configuration file, and posts to that file's gateway or to --url",
		"verify": "it verifies with the keys in the configuration file",
		"check":  "it checks the configuration file, and the store that this file names",
		"copy":   "it opens both stores itself",
		"dev":    "it starts a gateway on this machine",
	}[command.Name()]
	command.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case command.Flags().Changed("server"):
			return usagef("%s does not take --server: %s", command.CommandPath(), cmp.Or(instead, "it calls no admin API"))
		case mayMislead && os.Getenv(serverVariable) != "":
			fmt.Fprintf(a.stderr, "note: %s does not use %s: %s\n", command.CommandPath(), serverVariable, instead)
		}
		return nil
	}
}
