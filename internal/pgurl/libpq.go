package pgurl

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A parameter is a connection parameter that pgx does not know. pgx would send it to the server as a setting, and the
// server would refuse the connection. pgx would also ignore the parameter's PG environment variable.
type parameter struct {
	name     string
	variable string
	// refusal says why Postern accepts no value for this parameter. It is empty if some value is accepted.
	refusal string
}

// parameters lists the parameters of libpq 18 that pgx lacks, and a few that other clients put in their URLs.
var parameters = slices.Concat([]parameter{
	{name: "hostaddr", variable: "PGHOSTADDR"},
	{name: "load_balance_hosts", variable: "PGLOADBALANCEHOSTS"},
	{name: "fallback_application_name"},
	{name: "replication"},
	{name: "keepalives"},
	{name: "keepalives_idle"},
	{name: "keepalives_interval"},
	{name: "keepalives_count"},
	{name: "tcp_user_timeout"},
	{name: "ssl_min_protocol_version", variable: "PGSSLMINPROTOCOLVERSION"},
	{name: "ssl_max_protocol_version", variable: "PGSSLMAXPROTOCOLVERSION"},
	{name: "sslcrl", variable: "PGSSLCRL"},
	{name: "sslcrldir", variable: "PGSSLCRLDIR"},
	{name: "requiressl", variable: "PGREQUIRESSL"},
	{name: "requirepeer", variable: "PGREQUIREPEER"},
	{name: "gssencmode", variable: "PGGSSENCMODE"},

	// These three have no effect, since Postern uses neither TLS compression nor GSSAPI.
	{name: "sslcompression"},
	{name: "gsslib"},
	{name: "gssdelegation"},
},
	refused("Postern never writes TLS keys to a file; remove it", "sslkeylogfile"),
	refused("Postern cannot sign in with SCRAM keys; give the password", "scram_client_key", "scram_server_key"),
	refused("Postern cannot sign in with OAuth; use a password or a client certificate",
		"oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope"),
	refused("libpq no longer has this parameter; remove it", "authtype", "tty"),
	// pgx has already handled ssl=true, which is the only value that libpq knows.
	refused("use sslmode", "ssl"),
	refused("Postern sizes its own pools of connections; remove it",
		"pool_max_conns", "pool_min_conns", "pool_min_idle_conns", "pool_max_conn_lifetime",
		"pool_max_conn_lifetime_jitter", "pool_max_conn_idle_time", "pool_ping_timeout", "pool_health_check_period"),
)

func refused(reason string, names ...string) (list []parameter) {
	for _, name := range names {
		list = append(list, parameter{name: name, refusal: reason})
	}
	return list
}

// A setting is the value of a parameter. An empty value means that it is not set.
type setting struct {
	parameter
	value        string
	fromVariable bool
}

// label names the parameter as the operator wrote it.
func (s setting) label() string {
	if s.fromVariable {
		return "the variable " + s.variable
	}
	return "the parameter " + s.name
}

// invalid and unsupported never quote the value, which may be a secret.
func (s setting) invalid(want string) error { return fmt.Errorf("%s must be %s", s.label(), want) }

func (s setting) unsupported(why string) error {
	if s.fromVariable {
		why += fmt.Sprintf(" (an empty %s= in the URL overrides the variable)", s.name)
	}
	return fmt.Errorf("%s is not supported: %s", s.label(), why)
}

// is reports whether the parameter is not set or has one of those values.
func (s setting) is(values ...string) bool { return s.value == "" || slices.Contains(values, s.value) }

// settings has an entry for each of the parameters, by its name.
type settings map[string]setting

// takeSettings removes the parameters from what pgx would send to the server.
// As in libpq, the URL wins over a service file, and both win over a variable.
func takeSettings(config *pgx.ConnConfig) settings {
	taken := settings{}
	for _, p := range parameters {
		value, written := config.RuntimeParams[p.name]
		delete(config.RuntimeParams, p.name)
		if !written {
			value = os.Getenv(p.variable)
		}
		taken[p.name] = setting{parameter: p, value: value, fromVariable: !written}
	}
	return taken
}

// apply applies the settings to config. Its error names every setting that cannot be applied.
func (all settings) apply(config *pgx.ConnConfig) error {
	if _, named := config.RuntimeParams["application_name"]; !named && all["fallback_application_name"].value != "" {
		config.RuntimeParams["application_name"] = all["fallback_application_name"].value
	}
	errs := []error{all.applyHostaddr(config), all.applyTCP(config), all.applyTLSVersions(config)}
	errs = append(errs, all.checkSecurity(config)...)
	if s := all["load_balance_hosts"]; !s.is("disable", "random") {
		errs = append(errs, s.invalid("disable or random"))
	}
	if s := all["replication"]; !s.is("0", "false", "off", "no") {
		errs = append(errs, s.unsupported("Postern needs an ordinary connection; remove it"))
	}
	for _, p := range parameters {
		if s := all[p.name]; p.refusal != "" && s.value != "" {
			errs = append(errs, s.unsupported(p.refusal))
		}
	}
	if err := errors.Join(errs...); err != nil {
		// A problem in the configuration is shown on one line.
		return errors.New(strings.ReplaceAll(err.Error(), "\n", ". Also, "))
	}
	return nil
}
