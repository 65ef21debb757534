package postgres

import "strings"

// dialect is PostgreSQL's [db.Dialect].
type dialect struct{}

func (dialect) TablePrefix() string             { return "postern." }
func (dialect) Args(_ string, args []any) []any { return args }
func (dialect) In(param string) string          { return ` = ANY (` + param + `)` }
func (dialect) IndexedBy(string) string         { return `` }
func (dialect) Locking(clause string) string    { return ` ` + clause }

func (dialect) Matches(pattern string) (operator, argument string) {
	return `LIKE`, strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`).Replace(pattern)
}
