package storetest

import (
	"database/sql"
	"os"
	"strings"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

// formatTwoRejections is a request that was refused for its key's end, and a
// forgery. Tables' names start with @.
const formatTwoRejections = `
	INSERT INTO @rejections (source, received_at, bytes, sender, reason, detail, trace_id, url, body_bytes, header, body) VALUES
		(101, 1000, 600, '', 'expired_key', 'signed with key "v1", which expired at 2026-01-01T00:00:00Z', '', '', 16, $1, $1),
		(101, 1000, 600, '', 'bad_signature', 'the signature matches no key', '', '', 16, $1, $1)`

// CountsFormatTwoRejections fills an empty database as the second format had it,
// and closes it. The store that open returns must know which key its rejections need.
func CountsFormatTwoRejections(t *testing.T, db *sql.DB, dialect goose.Dialect, prefix string, open func() (inbox.Store, error)) {
	provider := testenv.Must(goose.NewProvider(dialect, db, os.DirFS("migrations"), goose.WithTableName(prefix+"migrations")))(t)
	testenv.Must(provider.UpTo(t.Context(), 2))(t)
	for _, statement := range []string{`INSERT INTO @sources (id, name, salt, used) VALUES (101, 'shop', $1, 1)`, formatTwoRejections} {
		testenv.Must(db.ExecContext(t.Context(), strings.ReplaceAll(statement, "@", prefix), []byte("0123456789abcdef")))(t)
	}
	testenv.Check(t, db.Close())

	f := &fixture{T: t, db: Database{Open: open}}
	f.store = f.open()
	defer func() { testenv.Check(t, f.store.Close()) }()
	f.register(model.RegisteredSource{Name: "shop"})
	want := map[model.KeyRef]int64{{Owner: f.store.SourceOwner("shop"), ID: "v1"}: 1}
	equal(t, "the keys that are needed", testenv.Must(f.store.Keys(t.Context()))(t).Unrecovered, want)
}
