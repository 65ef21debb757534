package pgurl

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// attempts returns the ways in which pgx tries to connect, in order.
// With sslmode prefer or allow, each TCP host has two: one with TLS and one without.
func attempts(config *pgx.ConnConfig) []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	return append([]*pgconn.FallbackConfig{first}, config.Fallbacks...)
}

func usesSocket(a *pgconn.FallbackConfig) bool {
	network, _ := pgconn.NetworkAddress(a.Host, a.Port)
	return network == "unix"
}

func usesTLS(a *pgconn.FallbackConfig) bool { return a.TLSConfig != nil }

func usesPlainTCP(a *pgconn.FallbackConfig) bool { return !usesSocket(a) && !usesTLS(a) }

// withHost returns the URL with another list of hosts.
func withHost(rawURL, hosts string) string {
	rawURL = strings.TrimRight(rawURL, "?&")
	separator := "?"
	if strings.Contains(rawURL, "?") {
		separator = "&"
	}
	return rawURL + separator + "host=" + url.QueryEscape(hosts)
}

// applyHostaddr makes pgx dial the addresses in hostaddr. The host names are still used for the certificate and the
// password file, because pgx has already set those up.
func (all settings) applyHostaddr(config *pgx.ConnConfig) error {
	s := all["hostaddr"]
	if s.value == "" {
		return nil
	}
	addresses := strings.Split(s.value, ",")
	tries := attempts(config)
	triesPerHost := 1
	if slices.ContainsFunc(tries, usesTLS) && slices.ContainsFunc(tries, usesPlainTCP) {
		triesPerHost = 2
	}
	if slices.ContainsFunc(tries, usesSocket) || len(tries) != triesPerHost*len(addresses) {
		return s.invalid("one IP address for each host, and no host may be a Unix socket")
	}
	for i, try := range tries {
		address := addresses[i/triesPerHost]
		if address == "" {
			continue
		}
		if _, err := netip.ParseAddr(address); err != nil {
			return s.invalid("an IP address, or a list of them")
		}
		try.Host = address
	}
	config.Host = tries[0].Host
	return nil
}
