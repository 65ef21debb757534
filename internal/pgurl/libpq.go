package pgurl

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A parameter is a connection parameter that pgx does not know. Left alone, pgx would send it to the server
// as a setting, and the server would refuse the connection. Its PG variable would be ignored.
type parameter struct {
	name     string
	variable string
	// refusal says why Postern takes no value for this parameter. It is empty if some value is taken.
	refusal string
}

const (
	noOAuth     = "Postern cannot sign in with OAuth; use a password or a client certificate"
	noSCRAMKeys = "Postern cannot sign in with SCRAM keys; give the password"
	obsolete    = "libpq no longer has this parameter; remove it"
	noPgxPool   = "Postern sizes its own pools of connections; remove it"
)

// parameters lists those of libpq 18 that pgx lacks, and then a few that other clients put in their URLs.
var parameters = []parameter{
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

	{name: "sslkeylogfile", refusal: "Postern never writes TLS keys to a file; remove it"},
	{name: "scram_client_key", refusal: noSCRAMKeys},
	{name: "scram_server_key", refusal: noSCRAMKeys},
	{name: "oauth_issuer", refusal: noOAuth},
	{name: "oauth_client_id", refusal: noOAuth},
	{name: "oauth_client_secret", refusal: noOAuth},
	{name: "oauth_scope", refusal: noOAuth},

	{name: "authtype", refusal: obsolete},
	{name: "tty", refusal: obsolete},
	// pgx has already taken ssl=true, which is the one value that libpq knows.
	{name: "ssl", refusal: "use sslmode"},
	{name: "pool_max_conns", refusal: noPgxPool},
	{name: "pool_min_conns", refusal: noPgxPool},
	{name: "pool_min_idle_conns", refusal: noPgxPool},
	{name: "pool_max_conn_lifetime", refusal: noPgxPool},
	{name: "pool_max_conn_lifetime_jitter", refusal: noPgxPool},
	{name: "pool_max_conn_idle_time", refusal: noPgxPool},
	{name: "pool_ping_timeout", refusal: noPgxPool},
	{name: "pool_health_check_period", refusal: noPgxPool},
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
func (s setting) invalid(want string) error {
	return fmt.Errorf("%s must be %s", s.label(), want)
}

func (s setting) unsupported(why string) error {
	if s.fromVariable {
		why += fmt.Sprintf(" (an empty %s= in the URL overrides the variable)", s.name)
	}
	return fmt.Errorf("%s is not supported: %s", s.label(), why)
}

// is reports whether the parameter is not set or has one of those values.
func (s setting) is(values ...string) bool {
	return s.value == "" || slices.Contains(values, s.value)
}

// settings has an entry for each of the parameters, by its name.
type settings map[string]setting

// takeSettings removes the parameters from what pgx would send to the server.
// As in libpq, the URL wins over a service file, and both win over a variable.
func takeSettings(config *pgx.ConnConfig) settings {
	taken := settings{}
	for _, p := range parameters {
		value, written := config.RuntimeParams[p.name]
		delete(config.RuntimeParams, p.name)
		if written {
			taken[p.name] = setting{parameter: p, value: value}
		} else {
			taken[p.name] = setting{parameter: p, value: os.Getenv(p.variable), fromVariable: true}
		}
	}
	return taken
}

// apply honours each setting, or names it in the error.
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
