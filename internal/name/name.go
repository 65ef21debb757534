// Package name validates the names of sources, destinations, APIs, clients, keys and files.
package name

import (
	"path/filepath"
	"regexp"
	"strings"
)

// Names go into URLs, headers and metric labels.
var valid = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Valid reports whether text follows Rule.
func Valid(text string) bool { return valid.MatchString(text) }

// Rule says what a name must be.
const Rule = "up to 64 letters, digits and _ . -, starting with a letter or digit"

var connectionString = regexp.MustCompile(`(?i)\w\w:/|^(file|postgres|postgresql):|^:memory:$|:.*@|(^|\s)\w+\s*=`)

// IsConnectionString reports whether a supposed file path is really a database connection string. Such a string may
// hold a password, so never show it.
func IsConnectionString(path string) bool {
	return !filepath.IsAbs(path) && !strings.HasPrefix(path, "./") && connectionString.MatchString(path)
}
