package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/testenv"
)

func TestFilesThatHoldNoUsableSecret(t *testing.T) {
	const (
		token  = "a-token-of-enough-length\n"
		master = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=\n"
		source = "sources: {shop: {provider: stripe, keys: {id: v1, secret: whsec_1}}}\n"
		oidc   = "oidc: {issuer: 'https://login.example', client_id: postern, client_secret_file: FILE, " +
			"redirect_url: 'https://postern.example/sign-in/oidc', roles: {support: [helpdesk]}}"
	)
	for _, test := range []struct{ yaml, name, text, wantError, wantWarning string }{
		{strings.Replace(source, "secret: whsec_1", "secret_file: FILE", 1), "f", "<no value>\n", "check the template", ""},
		{source + "admin_token_file: FILE", "f", "<no value>", "check the template", ""},
		{source + oidc, "f", "# From Vault\n" + token, "client_secret_file: has several lines", ""},
		{source + "master_key_file: FILE", "f", master + master, "holds more than one key", ""},
		{source + "admin_token_file: FILE", "f", token + token, "<nil>", "has several lines"},
		{source + "admin_tokens: {a: {token_file: FILE}}", "f", token + token, "<nil>", "has several lines"},
		{source + "admin_tokens: {a: {token_file: FILE, role: app}}", "shop.token", token, "also the file of the admin token", ""},
		{source + "admin_tokens: {a: {token_file: FILE, role: operator}}", "shop.token", token, "<nil>", ""},
	} {
		dir := t.TempDir()
		file := filepath.Join(dir, "shop.yaml")
		testenv.Check(t, os.WriteFile(file, []byte(strings.Replace(test.yaml, "FILE", test.name, 1)), 0o600))
		testenv.Check(t, os.WriteFile(filepath.Join(dir, test.name), []byte(test.text), 0o600))
		c, err := config.NewLoader(file, func(string) (string, bool) { return "", false }).Load()
		testenv.Contains(t, fmt.Sprint(err), test.wantError)
		if err == nil {
			testenv.Contains(t, fmt.Sprint(c.Warnings), test.wantWarning)
		}
	}
}
