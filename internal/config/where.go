package config

import "github.com/postern/postern/internal/yamlread"

// readWhere returns nil if the setting is absent. Package spec checks the fields and their values.
func readWhere(v yamlread.Value) map[string][]string {
	if !v.Present() {
		return nil
	}
	where := map[string][]string{}
	for _, entry := range v.Entries() {
		if entry.IsMap() {
			entry.Errorf("must be a value or a list of values; name a nested field with dots, as in data.object.id: VALUE")
			where[entry.Name] = nil
			continue
		}
		where[entry.Name] = entry.Words()
	}
	return where
}
