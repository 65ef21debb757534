package console

import (
	"maps"
	"slices"
)

// Patterns returns the pattern of each page and form that needs a session.
func Patterns() []string { return slices.Sorted(maps.Keys(routes())) }
