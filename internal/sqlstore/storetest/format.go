package storetest

import (
	"crypto/sha256"
	"database/sql"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

// formatOne is a payment with two events, in a line whose head has lost its due
// time. Tables' names start with @.
const formatOne = `
	INSERT INTO @sources (id, name, salt, used) VALUES (101, 'shop', $1, 1);
	INSERT INTO @destinations (id, source, name, types) VALUES (102, 101, 'app', '[]');
	INSERT INTO @objects (id, source, kind, name, sequence, status, rank, final, last_event, updated_at) VALUES (1, 101, '', 'p', 2, 'waiting', 10, 0, 2, 2000);
	INSERT INTO @events (seq, digest, source, received_at, event_id, type, object, sequence, status, rank, key_id, trace_id, body_digest, body_bytes)
		VALUES (1, $1, 101, 1000, 'a', '', 1, 1, 'new', 0, 'v1', '', $2, 16), (2, $1, 101, 2000, 'b', '', 1, 2, 'waiting', 10, 'v1', '', $2, 16);
	INSERT INTO @payloads (event, content_type, header, body) VALUES (1, '', '', $1), (2, '', '', $1);
	INSERT INTO @queue (destination, event, object, attempts) VALUES (102, 1, 1, 0), (102, 2, 1, 0)`

// OpensFormatOne fills an empty database as the first format had it, closes it,
// and checks the store that open returns. Prefix starts its tables' names.
func OpensFormatOne(t *testing.T, db *sql.DB, dialect goose.Dialect, prefix string, open func() (inbox.Store, error)) {
	const bytes = "0123456789abcdef"
	provider := testenv.Must(goose.NewProvider(dialect, db, os.DirFS("migrations"), goose.WithTableName(prefix+"migrations")))(t)
	testenv.Must(provider.UpTo(t.Context(), 1))(t)
	for statement := range strings.SplitSeq(strings.ReplaceAll(formatOne, "@", prefix), ";") {
		var args []any
		if strings.Contains(statement, "$1") {
			args = append(args, []byte(bytes))
		}
		if strings.Contains(statement, "$2") {
			args = append(args, new(sha256.Sum256([]byte(bytes)))[:])
		}
		testenv.Must(db.ExecContext(t.Context(), statement, args...))(t)
	}
	testenv.Check(t, db.Close())

	f := &fixture{T: t, db: Database{Open: open}}
	f.store = f.open()
	defer func() { testenv.Check(t, f.store.Close()) }()
	f.register(model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"}}})
	use := testenv.Must(f.store.Keys(t.Context()))(t).Uses[model.KeyRef{Owner: f.store.SourceOwner("shop"), ID: "v1"}]
	equal(t, "the key's use", use, model.KeyUse{Events: 2, FirstSeen: time.Unix(1, 0), FirstUsed: time.Unix(1, 0), LastUsed: time.Unix(2, 0)})
	equal(t, "steps", len(testenv.Must(f.store.Timeline(t.Context(), f.payment("p")))(t)), 2)
	f.stuck(false, "p")

	for _, want := range []int64{1, 0} {
		equal(t, "stalled lines", testenv.Must(f.store.ResumeStalled(t.Context()))(t), want)
	}
	for _, event := range []string{"a", "b"} {
		leases := f.lease("app", event)
		equal(t, "the body", string(leases[0].Body), bytes)
		f.finish(model.Delivered, leases...)
	}
}
