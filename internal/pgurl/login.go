package pgurl

import (
	"crypto/sha256"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// SameDatabase reports whether two URLs are valid, and name the same hosts and database. Their logins may differ.
func SameDatabase(a, b string) bool {
	first, err := Parse(a)
	if err != nil {
		return false
	}
	second, err := Parse(b)
	if err != nil {
		return false
	}
	// Without a database's name, the server takes the user's.
	sameName := first.Database == second.Database && (first.Database != "" || first.User == second.User)
	sameHost := func(x, y *pgconn.FallbackConfig) bool { return x.Host == y.Host && x.Port == y.Port }
	return sameName && slices.EqualFunc(
		slices.CompactFunc(attempts(first), sameHost), slices.CompactFunc(attempts(second), sameHost), sameHost)
}

// Files returns the paths of the password file, the service file and the TLS files that Parse would read. They need
// not exist. Those that only the service file names are left out.
func Files(rawURL string) (paths []string) {
	if !Is(rawURL) {
		return nil
	}
	_, rawQuery, _ := strings.Cut(rawURL, "?")
	// As in libpq, + is not a space.
	query, _ := url.ParseQuery(strings.ReplaceAll(rawQuery, "+", "%2B")) // Parse reports a malformed URL.
	home, _ := os.UserHomeDir()
	for _, file := range []struct{ parameter, inHome string }{
		{"passfile", ".pgpass"}, {"servicefile", ".pg_service.conf"}, {"sslrootcert", ".postgresql/root.crt"},
		{"sslcert", ".postgresql/postgresql.crt"}, {"sslkey", ".postgresql/postgresql.key"},
	} {
		switch variable := os.Getenv("PG" + strings.ToUpper(file.parameter)); {
		case query.Get(file.parameter) != "":
			paths = append(paths, query.Get(file.parameter))
		case variable != "":
			paths = append(paths, variable)
		case home != "":
			paths = append(paths, filepath.Join(home, file.inHome))
		}
	}
	return paths
}

// Digest changes whenever a URL or one of its Files does.
func Digest(rawURL string) [sha256.Size]byte {
	all := []byte(rawURL)
	for _, path := range Files(rawURL) {
		// A pipe can be read only once.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			text, _ := os.ReadFile(path) // An unreadable file counts as empty.
			all = append(append(all, 0), text...)
		}
	}
	return sha256.Sum256(all)
}
