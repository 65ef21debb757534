// Package pgurl reads the URL of a PostgreSQL store, and never shows its password.
package pgurl

import (
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Is reports whether a store's name is such a URL, valid or not.
func Is(store string) bool {
	return strings.HasPrefix(store, "postgres://") || strings.HasPrefix(store, "postgresql://")
}

var errMalformed = errors.New("it must be like postgres://user:password@host:5432/database, " +
	"with any of @ : / ? # % in the password or a parameter percent-encoded")

// strayAt matches an @ after the point where the password seems to end. The rest of such a password would be shown as a
// host, a database or a parameter.
var strayAt = regexp.MustCompile(`(?s)//.*[@/?#].*@`)

// Parse reads a URL, together with the service file and PG variables that add to it. It applies libpq's parameters, and
// its error names those that it cannot apply. Any other parameter is a server setting, such as search_path.
func Parse(url string) (*pgx.ConnConfig, error) {
	config, _, err := parse(url)
	return config, err
}

// Warnings lists the ways in which Postern will connect differently from libpq. An invalid URL has no warnings.
func Warnings(url string) []string {
	config, all, err := parse(url)
	if err != nil {
		return nil
	}
	var warnings []string
	if s := all["load_balance_hosts"]; s.value == "random" {
		warnings = append(warnings,
			s.label()+" has no effect: Postern tries the hosts in order, and uses the first primary")
	}
	if path := defaultRevocationList(config); path != "" {
		warnings = append(warnings, path+" is not read: "+noRevocation)
	}
	return warnings
}

func parse(url string) (*pgx.ConnConfig, settings, error) {
	config, err := parseWithPgx(url)
	if err != nil {
		return nil, nil, err
	}
	all := takeSettings(config)
	// Without a host, pgx has chosen the local socket and has set up no TLS. With hostaddr, libpq uses TCP.
	hostaddr := all["hostaddr"].value
	if hostaddr != "" && len(config.Fallbacks) == 0 && usesSocket(attempts(config)[0]) {
		config, err = parseWithPgx(withHost(url, hostaddr))
		if err != nil {
			return nil, nil, err
		}
		all = takeSettings(config)
	}
	if err := all.apply(config); err != nil {
		return nil, nil, err
	}
	return config, all, nil
}

func parseWithPgx(url string) (*pgx.ConnConfig, error) {
	if !Is(url) || strayAt.MatchString(url) {
		return nil, errMalformed
	}
	config, err := pgx.ParseConfig(url)
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = ""
		// Hide errors from splitting the URL into its parts, because any text that they quote may be the password.
		cause := strings.TrimPrefix(err.Error(), "cannot parse ``: ")
		if !strings.HasPrefix(cause, "failed to parse") && !strings.Contains(cause, " port") {
			return nil, errors.New(cause)
		}
	}
	if err != nil {
		return nil, errMalformed
	}
	return config, nil
}

// Redacted returns a store's name without credentials, so that it can be logged.
func Redacted(store string) string {
	if !Is(store) {
		return store
	}
	config, err := Parse(store)
	if err != nil {
		return "postgres://"
	}
	return "postgres://" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
}
