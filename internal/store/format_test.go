package store_test

import (
	"crypto/sha256"
	"database/sql"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

// formatOne is a payment with two events, of which the first has lost its due
// time. Tables' names start with @.
const formatOne = `
	INSERT INTO @sources (id, name, salt, used) VALUES (101, 'shop', $1, 1);
	INSERT INTO @destinations (id, source, name, types) VALUES (102, 101, 'app', '[]');
	INSERT INTO @objects (id, source, kind, name, sequence, status, rank, final, last_event, updated_at)
		VALUES (1, 101, '', 'p', 2, 'waiting', 10, 0, 2, 2000);
	INSERT INTO @events (seq, digest, source, received_at, event_id, type, object, sequence, status, rank, key_id, trace_id,
			body_digest, body_bytes)
		VALUES (1, $1, 101, 1000, 'a', '', 1, 1, 'new', 0, 'v1', '', $2, 16),
			(2, $1, 101, 2000, 'b', '', 1, 2, 'waiting', 10, 'v1', '', $2, 16);
	INSERT INTO @payloads (event, content_type, header, body) VALUES (1, '', '', $1), (2, '', '', $1);
	INSERT INTO @queue (destination, event, object, attempts) VALUES (102, 1, 1, 0), (102, 2, 1, 0)`

// formatTwoRejections is a request that was refused for its key's end, and a
// forgery. Tables' names start with @.
const formatTwoRejections = `
	INSERT INTO @sources (id, name, salt, used) VALUES (101, 'shop', $1, 1);
	INSERT INTO @rejections (source, received_at, bytes, sender, reason, detail, trace_id, url, body_bytes, header, body) VALUES
		(101, 1000, 600, '', 'expired_key', 'signed with key "v1", which expired at 2026-01-01T00:00:00Z', '', '', 16, $1, $1),
		(101, 1000, 600, '', 'bad_signature', 'the signature matches no key', '', '', 16, $1, $1)`

// oldBytes is $1 in those statements, and its digest is $2.
const oldBytes = "0123456789abcdef"

// fromOldFormat fills each database in an old format, and runs a test on the store that today's code makes of it.
func fromOldFormat(t *testing.T, version int64, statements string, test func(*fixture)) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, newDatabase func(*testing.T) database) {
		f := &fixture{T: t, db: newDatabase(t)}
		engine, dialect, prefix := "sqlite", goose.DialectSQLite3, "postern_"
		var conn *sql.DB
		if f.db.shared {
			engine, dialect, prefix = "postgres", goose.DialectPostgres, "postern."
			testenv.Exec(t, f.db.name, `CREATE SCHEMA postern`)
			conn = testenv.Connect(t, f.db.name)
		} else {
			conn = testenv.Must(sql.Open("sqlite3", f.db.name))(t)
		}
		migrations := os.DirFS("../../inbox/" + engine + "/migrations")
		provider := testenv.Must(goose.NewProvider(dialect, conn, migrations, goose.WithTableName(prefix+"migrations")))(t)
		testenv.Must(provider.UpTo(t.Context(), version))(t)
		for statement := range strings.SplitSeq(strings.ReplaceAll(statements, "@", prefix), ";") {
			var args []any
			if strings.Contains(statement, "$1") {
				args = append(args, []byte(oldBytes))
			}
			if strings.Contains(statement, "$2") {
				args = append(args, new(sha256.Sum256([]byte(oldBytes)))[:])
			}
			testenv.Must(conn.ExecContext(t.Context(), statement, args...))(t)
		}
		testenv.Check(t, conn.Close())

		f.store = f.open()
		defer func() { testenv.Check(t, f.store.Close()) }()
		f.register(shopWithApp())
		test(f)
	})
}

// The store must know which key the rejections of format 2 need.
func TestFormatTwoRejections(t *testing.T) {
	fromOldFormat(t, 2, formatTwoRejections, func(f *fixture) {
		want := map[model.KeyRef]int64{{Owner: model.SourceOwner(f.store.Routes.Salt("shop")), ID: "v1"}: 1}
		equal(f, "the keys that are needed", testenv.Must(f.store.Keys.Keys(f.Context()))(f).Unrecovered, want)
	})
}

func TestFormatOne(t *testing.T) { fromOldFormat(t, 1, formatOne, checkFormatOne) }

func checkFormatOne(f *fixture) {
	t := f.T
	key := model.KeyRef{Owner: model.SourceOwner(f.store.Routes.Salt("shop")), ID: "v1"}
	use := testenv.Must(f.store.Keys.Keys(t.Context()))(t).Uses[key]
	equal(t, "the key's use", use, model.KeyUse{Events: 2, FirstSeen: time.Unix(1, 0), FirstUsed: time.Unix(1, 0),
		LastUsed: time.Unix(2, 0)})
	equal(t, "steps", len(testenv.Must(f.store.Query.Timeline(t.Context(), f.payment("p")))(t)), 2)
	f.stuck(false, "p")

	for _, want := range []int64{1, 0} {
		equal(t, "stalled payments", testenv.Must(f.store.Queue.ResumeStalled(t.Context()))(t), want)
	}
	for _, event := range []string{"a", "b"} {
		leases := f.lease("app", event)
		equal(t, "the body", string(leases[0].Body), oldBytes)
		f.finish(model.Delivered, leases...)
	}
}
