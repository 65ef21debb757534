// Package name says what may name a source, destination, API, client, key or file.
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

// IsConnectionString reports whether what was given as a file's path is meant
// for a database driver. It may hold a password, so it must not be shown.
func IsConnectionString(path string) bool {
	return !filepath.IsAbs(path) && !strings.HasPrefix(path, "./") && connectionString.MatchString(path)
}
