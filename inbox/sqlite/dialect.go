package sqlite

import (
	"encoding/json"
	"slices"
	"strings"
)

// dialect is SQLite's [db.Dialect].
type dialect struct{}

func (dialect) TablePrefix() string           { return "postern_" }
func (dialect) In(param string) string        { return ` IN (SELECT value FROM json_each(` + param + `))` }
func (dialect) IndexedBy(index string) string { return ` INDEXED BY postern_` + index }
func (dialect) Locking(string) string         { return `` }

func (dialect) Matches(pattern string) (operator, argument string) {
	return `GLOB`, strings.NewReplacer("[", "[[]", "?", "[?]").Replace(pattern)
}

// Args sorts the arguments by where their parameters first appear. To SQLite, $2 is only a name, and it is the first
// parameter if it comes first. A statement whose parameters are question marks keeps its arguments.
func (dialect) Args(statement string, args []any) []any {
	var order []int
	for _, after := range strings.Split(statement, "$")[1:] {
		n := 0
		for i := 0; i < len(after) && '0' <= after[i] && after[i] <= '9'; i++ {
			n = 10*n + int(after[i]-'0')
		}
		if !slices.Contains(order, n) {
			order = append(order, n)
		}
	}
	if len(order) == 0 {
		return args
	}
	sorted := make([]any, len(order))
	for i, n := range order {
		sorted[i] = args[n-1]
		switch sorted[i].(type) {
		case []int64, []string:
			list, _ := json.Marshal(sorted[i]) //nolint:errchkjson // These always encode.
			sorted[i] = string(list)
		}
	}
	return sorted
}
