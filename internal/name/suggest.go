package name

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// closest returns the known name that a wrong one most likely stands for, or "" if none is near.
func closest(wrong string, known []string) string {
	// Two swapped letters count as two edits.
	nearest, least := "", max(len(wrong)/3, 2)+1
	for _, candidate := range known {
		edits := levenshtein.ComputeDistance(strings.ToLower(wrong), strings.ToLower(candidate))
		if edits < least && edits < len(candidate) {
			nearest, least = candidate, edits
		}
	}
	return nearest
}

// Suggest returns a clause such as ` (did you mean "shop"?)`, or "" if no known name is near.
func Suggest(wrong string, known []string) string {
	if nearest := closest(wrong, known); nearest != "" {
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return ""
}
