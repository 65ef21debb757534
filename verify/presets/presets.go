// Package presets holds the built-in providers. Each is a YAML file in the same language that users write under
// "scheme:". Copy one to start your own scheme.
package presets

import (
	"embed"
	"slices"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Names lists the presets.
func Names() []string {
	entries, _ := files.ReadDir(".") // An embedded folder always opens.
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	slices.Sort(names)
	return names
}

// Source returns a preset's YAML.
func Source(name string) (text []byte, ok bool) {
	text, err := files.ReadFile(name + ".yaml")
	return text, err == nil
}
