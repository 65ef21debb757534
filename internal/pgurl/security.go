package pgurl

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const noRevocation = "Postern does not check whether the server's certificate is revoked"

// checkSecurity returns an error for each protection that libpq would give this connection and Postern cannot.
func (all settings) checkSecurity(config *pgx.ConnConfig) (errs []error) {
	tries := attempts(config)
	for _, s := range []setting{all["sslcrl"], all["sslcrldir"]} {
		if s.value != "" && slices.ContainsFunc(tries, usesTLS) {
			errs = append(errs, s.unsupported(noRevocation))
		}
	}
	if s := all["requirepeer"]; s.value != "" && slices.ContainsFunc(tries, usesSocket) {
		errs = append(errs, s.unsupported("Postern does not check which user owns a Unix socket"))
	}
	if s := all["requiressl"]; !s.is("0") && slices.ContainsFunc(tries, usesPlainTCP) {
		errs = append(errs, s.unsupported("use sslmode=require or sslmode=verify-full"))
	}
	switch s := all["gssencmode"]; {
	case s.value == "require":
		errs = append(errs, s.unsupported("Postern cannot encrypt with GSSAPI; use sslmode=verify-full"))
	case !s.is("disable", "prefer"):
		errs = append(errs, s.invalid("disable or prefer"))
	}
	return errs
}

// defaultRevocationList returns the path of the revocation list that libpq would read by default, or "".
func defaultRevocationList(config *pgx.ConnConfig) string {
	hasAuthority := func(a *pgconn.FallbackConfig) bool { return usesTLS(a) && a.TLSConfig.RootCAs != nil }
	home, err := os.UserHomeDir()
	if err != nil || !slices.ContainsFunc(attempts(config), hasAuthority) {
		return ""
	}
	path := filepath.Join(home, ".postgresql", "root.crl")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// applyTLSVersions narrows the range of TLS versions. It never allows one below 1.2.
func (all settings) applyTLSVersions(config *pgx.ConnConfig) error {
	minSetting, maxSetting := all["ssl_min_protocol_version"], all["ssl_max_protocol_version"]
	lowest, err := minSetting.tlsVersion()
	if err != nil {
		return err
	}
	lowest = max(lowest, tls.VersionTLS12)
	highest, err := maxSetting.tlsVersion()
	if err != nil {
		return err
	}
	for _, try := range attempts(config) {
		if !usesTLS(try) {
			continue
		}
		if highest != 0 && highest < lowest {
			return maxSetting.invalid("at least TLSv1.2, and at least ssl_min_protocol_version")
		}
		// The configuration is changed in place, since pgx finds the client's certificate by this pointer.
		try.TLSConfig.MinVersion = lowest
		try.TLSConfig.MaxVersion = highest
	}
	return nil
}

// tlsVersion returns 0 if the parameter is not set.
func (s setting) tlsVersion() (uint16, error) {
	versions := map[string]uint16{
		"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11,
		"tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
	}
	version, known := versions[strings.ToLower(s.value)]
	if !known {
		return 0, s.invalid("TLSv1.2 or TLSv1.3")
	}
	return version, nil
}
