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

func TestMistakesInSigningIn(t *testing.T) {
	const good = `sources: {shop: {provider: stripe, keys: {id: v1, secret: whsec_1}}}
admin_listen: 127.0.0.1:8081
oidc:
  issuer: https://login.example
  client_id: postern
  client_secret: a-secret
  redirect_url: https://postern.example/sign-in/oidc
  roles: {support: [helpdesk]}
`
	const listen = "admin_listen: 127.0.0.1:8081"
	for _, test := range [][3]string{
		{"", "", "<nil>"},
		{"https://login", "http://login", "oidc.issuer: must start with https://"},
		{"login.example", "login.example/.well-known/openid-configuration", "which Postern adds"},
		{"  client_secret: a-secret\n", "", "client_secret_file"},
		{"/sign-in/oidc", "/callback", "must have the path /sign-in/oidc"},
		{"support:", "app:", "oidc.roles"},
		{"[helpdesk]", "[]", "names no group"},
		{"[helpdesk]", `["*"]`, "is not a pattern"},
		{"  roles", "  session_lifetime: 2d\n  roles", "from 1m to 12h"},
		{listen, "admin_tls: true", "admin_tls"},
		{listen, "admin_tls: {cert_file: a.crt}", "admin_tls.cert_file: cannot read the file"},
		{listen, "trusted_proxies: 10.0.0.0/8\nadmin_proxy_protocol: true", "list your proxies in admin_trusted_proxies"},
		{listen, "trusted_proxies: 10.0.0.0/8\nadmin_client_ip_header: X-Real-IP", "list your proxies in admin_trusted_proxies"},
	} {
		file := filepath.Join(t.TempDir(), "postern.yaml")
		testenv.Check(t, os.WriteFile(file, []byte(strings.Replace(good, test[0], test[1], 1)), 0o600))
		_, err := config.NewLoader(file, func(string) (string, bool) { return "", false }).Load()
		testenv.Contains(t, fmt.Sprint(err), test[2])
	}
}
