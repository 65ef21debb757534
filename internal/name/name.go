// Package name says what may name a source, destination, API, client or key.
package name

import "regexp"

// Names go into URLs, headers and metric labels.
var valid = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Valid reports whether text follows Rule.
func Valid(text string) bool { return valid.MatchString(text) }

// Rule says what a name must be.
const Rule = "up to 64 letters, digits and _ . -, starting with a letter or digit"
