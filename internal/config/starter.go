package config

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
)

// StarterStore is the store of a new configuration.
const StarterStore = "postern.db"

// A Starter holds the choices for the first configuration file, which "postern init" writes.
type Starter struct {
	// HasStore is set if [StarterStore] exists. Encrypting it under a new key would lock out the file that it belongs to.
	HasStore bool
	Provider string
	Source   string
	// Forward is the app's URL, or empty to store events only.
	Forward             string
	Listen, AdminListen string
	// Format is that of the app's deliveries: "payment", or "raw", which is the same as none.
	Format string
	// AcceptTests lets payments in test mode count as paid. It is for a developer's machine.
	AcceptTests bool
}

// Text returns the file's text. It holds new secrets, so it runs unchanged for any provider that signs with a secret
// and needs no lookup.
func (st Starter) Text() (string, error) {
	s, err := scheme.Preset(st.Provider)
	if err != nil {
		return "", fmt.Errorf("--provider: %w", err)
	}
	app, err := scheme.Preset("standard-webhooks")
	if err != nil {
		return "", err
	}
	if !name.Valid(st.Source) {
		return "", fmt.Errorf("--source must be %s", name.Rule)
	}
	if st.Forward != "" && spec.ParseHTTPURL(st.Forward) == nil {
		return "", errors.New("--forward must be a URL such as http://127.0.0.1:3000/hooks")
	}
	switch {
	case st.Format != "" && st.Format != "raw" && st.Format != "payment":
		return "", errors.New("--format must be raw or payment")
	case st.Format == "payment" && !s.HasPayments():
		return "", fmt.Errorf("--format payment needs a provider that reports payments, and %s does not", s.Name)
	}

	master := make([]byte, 32)
	_, _ = rand.Read(master) // It never fails.
	encrypt := "encrypt_payloads: true"
	if st.HasStore {
		encrypt = "# encrypt_payloads: true # This is off, because " + StarterStore + " was there before this file."
	}
	var b strings.Builder
	fmt.Fprintf(&b, `# This file holds secrets. Before you commit it, replace each with ${NAME},
# which is read from the environment. Changes apply while the gateway runs.
listen: %s
admin_listen: %s
store: `+StarterStore+`
# Keep a copy of the master key. Without it, the store and its backups cannot be read.
master_key: %s
%[7]s

sources:
  %[4]s: # %[6]s /hooks/%[4]s
    provider: %[5]s
`, scalar(st.Listen), scalar(st.AdminListen), base64.StdEncoding.EncodeToString(master), st.Source, s.Name,
		s.HTTPMethods()[0], encrypt)
	switch {
	case !s.NeedsKeys():
	case s.TakesSecret():
		fmt.Fprintf(&b, "    keys:\n      - id: v1\n"+
			"        # Made up for trying things out. Put the provider's own here.\n"+
			"        secret: %s\n", scalar(s.NewSecret()))
	default:
		fmt.Fprintf(&b, "    keys:\n      - id: v1\n"+
			"        # Save the provider's public key in this file.\n"+
			"        public_key_file: %s.pem\n", st.Source)
	}
	if s.SignsAccount() {
		b.WriteString("    # Signed by the provider. Put your own here.\n    account: example\n")
	}
	if s.SignsURL() {
		fmt.Fprintf(&b, "    # Signed by the provider: exactly the URL that you registered.\n"+
			"    public_url: http://%s/hooks/%s\n", Reachable(st.Listen), st.Source)
	}
	if field := s.AccountField(); field != "" {
		fmt.Fprintf(&b, "    # All customers share the provider's key, so pin your account.\n"+
			"    expect:\n      %s: ${POSTERN_ACCOUNT}\n", field)
	}
	if s.JoinsFields() && s.HasPayments() {
		b.WriteString("    # Digits can move into the signed amount, so only a registered order counts as paid.\n" +
			"    require_order: true\n")
	}
	writeLookup(&b, s)
	if st.AcceptTests && s.HasPayments() {
		b.WriteString("    # Payments in test mode count as paid. Remove this in production.\n" +
			"    test_payments: accept\n")
	}
	st.writeDestination(&b, s.HasPayments(), app.NewSecret())
	return b.String(), nil
}

// LookupVariables names the environment variables that the file's lookup reads. It is nil if the file has no lookup.
func (st Starter) LookupVariables() (variables []string) {
	s, err := scheme.Preset(st.Provider)
	if err != nil || !s.OnlyHints() {
		return nil
	}
	for _, setting := range lookupSettings(s) {
		variables = append(variables, variableFor(setting))
	}
	return variables
}

// lookupSettings lists what a lookup needs and the rest of the file does not have.
func lookupSettings(s *scheme.Scheme) []string {
	return slices.DeleteFunc(s.DescribeLookup().Needs, func(setting string) bool { return setting == "account" && s.SignsAccount() })
}

func variableFor(setting string) string {
	if setting == "url" {
		return "POSTERN_API_URL"
	}
	return "POSTERN_" + strings.ToUpper(setting)
}

// writeLookup writes an optional lookup as a comment, so that a new file contacts no provider.
func writeLookup(b *strings.Builder, s *scheme.Scheme) {
	if s.API == nil {
		return
	}
	indent, why := "    # ", "To have the provider's API confirm each payment, and to make up for lost callbacks:"
	if s.OnlyHints() {
		indent, why = "    ", "This provider's callbacks do not prove the money, so Postern asks its API."
	}
	fmt.Fprintf(b, "    # %s\n%slookup:\n", why, indent)
	for _, setting := range lookupSettings(s) {
		inner := "  "
		if setting == "account" {
			inner = "" // It belongs to the source, and comes last.
		}
		fmt.Fprintf(b, "%s%s%s: ${%s}\n", indent, inner, setting, variableFor(setting))
	}
}

func (st Starter) writeDestination(b *strings.Builder, hasPayments bool, secret string) {
	indent, forward := "    ", st.Forward
	if forward == "" {
		b.WriteString("    # Events are only stored until a destination is added:\n")
		indent, forward = "    # ", "http://127.0.0.1:3000/hooks"
	}
	lines := []string{"deliver:", "  - name: app", "    url: " + scalar(forward)}
	switch {
	case st.Format == "payment", hasPayments && st.Format == "" && st.Forward == "":
		lines = append(lines, "    format: payment # Messages such as payment.paid. With raw, the provider's own bytes.")
	case hasPayments:
		lines = append(lines, "    format: raw # The provider's own bytes. With payment, messages such as payment.paid.")
	}
	lines = append(lines, "    # Your app checks deliveries with this and any Standard Webhooks library.", "    secret: "+secret)
	for _, line := range lines {
		b.WriteString(indent + line + "\n")
	}
}

// scalar quotes text unless it is plainly safe in YAML.
func scalar(text string) string {
	if plainScalar.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

var plainScalar = regexp.MustCompile(`^[\w:][\w:/.+=?&%-]*[\w/=]$`)
