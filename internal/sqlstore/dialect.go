package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A dialect turns this package's queries into one database's. They are written
// once, as SQLite reads them, with bare names for tables and indexes; what only
// PostgreSQL needs stands in /*shared: comments */.
type dialect struct {
	shared     bool
	translated sync.Map
}

// inSet follows a column, and takes a set as its argument.
const inSet = ` IN (SELECT value FROM json_each(?))`

// bodyHas is a condition on a column named body, and takes bytes as its argument.
const bodyHas = `instr(body, ?) > 0`

// A set is the argument of inSet.
type set []int64

func (s set) Value() (driver.Value, error) {
	text, err := json.Marshal([]int64(s))
	return string(text), err
}

var (
	// A name before a bracket is a function's.
	ourName     = regexp.MustCompile(`\b(FROM|JOIN|INTO|UPDATE|INDEXED BY)\s+([a-z_]+\(?)`)
	indexHint   = regexp.MustCompile(` INDEXED BY \w+`)
	sharedOnly  = regexp.MustCompile(`/\*shared:(.*?)\*/`)
	placeholder = regexp.MustCompile(`\?\d*`)
)

func (d *dialect) translate(query string) string {
	if cached, _ := d.translated.Load(query); cached != nil {
		return cached.(string)
	}
	// SQLite plans a query again each time that a bare LIMIT is bound.
	text, prefix := strings.ReplaceAll(query, `LIMIT ?`, `LIMIT 0 + ?`), "postern_"
	if d.shared {
		text, prefix = forPostgres(query), "postern."
	}
	// The app's own tables may lie beside ours.
	text = ourName.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasSuffix(match, "(") {
			return match
		}
		return ourName.ReplaceAllString(match, "$1 "+prefix+"$2")
	})
	d.translated.Store(query, text)
	return text
}

func forPostgres(query string) string {
	query = strings.NewReplacer(inSet, ` = ANY (?)`, `INSERT OR FAIL`, `INSERT`, bodyHas, `position(? IN body) > 0`).Replace(query)
	query = sharedOnly.ReplaceAllString(indexHint.ReplaceAllString(query, ""), "$1")
	highest := 0
	return placeholder.ReplaceAllStringFunc(query, func(mark string) string {
		n, err := strconv.Atoi(mark[1:])
		if err != nil {
			n = highest + 1
		}
		highest = max(highest, n)
		return "$" + strconv.Itoa(n)
	})
}

func (d *dialect) arguments(args []any) []any {
	for i, arg := range args {
		if s, ok := arg.(set); ok && d.shared {
			args[i] = []int64(s)
		}
	}
	return args
}

// matching returns a condition and its argument for a pattern in which * stands
// for any text.
func (d *dialect) matching(pattern string) (operator, argument string) {
	if d.shared {
		return ` LIKE ?`, strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`).Replace(pattern)
	}
	return ` GLOB ?`, strings.NewReplacer("[", "[[]", "?", "[?]").Replace(pattern)
}

// asInt is how both databases store a truth value.
func asInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// A handle runs translated queries outside the store's own transactions.
type handle struct {
	*dialect
	on interface {
		querier
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	}
}

// QueryContext makes a handle a querier.
func (h handle) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return h.on.QueryContext(ctx, h.translate(query), h.arguments(args)...)
}

// exec returns the number of rows changed.
func (h handle) exec(ctx context.Context, query string, args ...any) (int64, error) {
	return changed(h.on.ExecContext(ctx, h.translate(query), h.arguments(args)...))
}

func changed(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
