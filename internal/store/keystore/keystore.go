// Package keystore keeps the signing keys that operators add at run time, their dates, and how much each key is used.
package keystore

import (
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
)

// A Store reads and changes the keys.
type Store struct{ db *db.DB }

// New returns the store in a database.
func New(d *db.DB) *Store { return &Store{d} }

const (
	keyColumns = `owner, id, fingerprint, stored, sealed, master, key_group,
		not_before, not_after, rotated_at, retired_at, revision, end_limit`
	useColumns = `owner, id, first_seen, events, first_used, last_used, last_refused`
)

// KeyRevision returns the revision of the stored keys. It is cheap.
func (s *Store) KeyRevision(ctx context.Context) (int64, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) int64 {
		return q.Query(`SELECT coalesce(max(revision), 0) FROM {keys}`).Int()
	})
}

// Keys returns all that the store knows about keys.
func (s *Store) Keys(ctx context.Context) (model.KeySnapshot, error) {
	snapshot, err := db.Read(ctx, s.db, readSnapshot)
	return snapshot, db.Wrap("read keys", err)
}

func readSnapshot(q *db.Conn) model.KeySnapshot {
	snapshot := model.KeySnapshot{
		Uses: map[model.KeyRef]model.KeyUse{}, Unrecovered: map[model.KeyRef]int64{}, Sources: map[model.KeyOwner]string{},
	}
	snapshot.DataKeys = DataKeys(q)
	var k model.KeyRow
	var revision int64
	for range q.Query(`SELECT `+keyColumns+` FROM {keys} ORDER BY owner, id, fingerprint`).Each(
		&k.Owner, &k.ID, &k.Fingerprint, &k.Stored, &k.Encrypted, &k.Master, &k.Group,
		db.Time(&k.NotBefore), db.Time(&k.NotAfter), db.Time(&k.RotatedAt), db.Time(&k.RetiredAt), &revision,
		db.Time(&k.EndLimit)) {
		snapshot.Rows = append(snapshot.Rows, k)
		snapshot.Revision = max(snapshot.Revision, revision)
	}

	var ref model.KeyRef
	var use model.KeyUse
	for range q.Query(`SELECT `+useColumns+` FROM {key_use}`).Each(&ref.Owner, &ref.ID, db.Time(&use.FirstSeen),
		&use.Events, db.Time(&use.FirstUsed), db.Time(&use.LastUsed), db.Time(&use.LastRefused)) {
		snapshot.Uses[ref] = use
	}

	var salt []byte
	var name string
	var count int64
	for range q.Query(`
		SELECT (SELECT salt FROM {sources} WHERE id = r.source), r.expired_key, count(*)
		FROM {rejections} r`+q.IndexedBy("rejections_expired_key")+`
		WHERE r.expired_key <> '' GROUP BY r.source, r.expired_key`).Each(&salt, &name, &count) {
		snapshot.Unrecovered[model.KeyRef{Owner: model.SourceOwner(salt), ID: name}] = count
	}
	for range q.Query(`SELECT name, salt FROM {sources}`).Each(&name, &salt) {
		snapshot.Sources[model.SourceOwner(salt)] = name
	}
	return snapshot
}

// ChangeKeys gives decide a snapshot that no node can change meanwhile, and commits the change that it returns. It may
// call decide more than once. It returns the new revision.
func (s *Store) ChangeKeys(
	ctx context.Context, action, subject string, decide func(model.KeySnapshot) (model.KeyChange, error),
) (int64, error) {
	entry := audit.NewEntry(ctx, action, subject)
	return db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) int64 {
		addUseOfLatestEvents(t)
		snapshot := readSnapshot(t.Conn)
		if t.Failed() {
			return 0
		}
		change, err := decide(snapshot)
		t.Fail(err)
		for _, k := range change.DataKeys {
			SaveDataKey(t, k)
		}
		if len(change.Rows)+len(change.DataKeys) > 0 {
			entry.Write(t, change.Detail)
		}
		if len(change.Rows) == 0 {
			return snapshot.Revision
		}
		// The time is part of it, so that no revision is used twice after the store has lost commits.
		revision := max(snapshot.Revision+1, t.Now)
		for _, k := range change.Rows {
			t.Exec(`
				INSERT INTO {keys} (`+keyColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
				ON CONFLICT (owner, id, fingerprint) DO UPDATE
				SET sealed = $5, master = $6, not_after = $9, rotated_at = $10, retired_at = $11, revision = $12,
					end_limit = $13`,
				k.Owner, k.ID, k.Fingerprint, db.Bit(k.Stored), append([]byte{}, k.Encrypted...), k.Master, k.Group,
				db.Millis(k.NotBefore), db.Millis(k.NotAfter), db.Millis(k.RotatedAt), db.Millis(k.RetiredAt), revision,
				db.Millis(k.EndLimit))
			AddUse(t, k.KeyRef, model.KeyUse{})
		}
		return revision
	})
}

// Check refuses the transaction if a configuration's keys conflict with the stored keys. It also records when the store
// first learnt of each key, which tells newer keys from older ones.
func Check(t *db.Tx, keys model.KeyCheck, owners map[string]model.KeyOwner) {
	for _, ref := range keys.Refs(owners) {
		t.Upsert("key_use", `ON CONFLICT DO NOTHING`).Text("owner", string(ref.Owner)).Text("id", db.Label(ref.ID)).
			Int("first_seen", t.Now).Int("events", 0).Int("first_used", 0).Int("last_used", 0)
	}
	addUseOfLatestEvents(t)
	snapshot := readSnapshot(t.Conn)
	if t.Failed() {
		return
	}
	if err := keys.Check(snapshot); err != nil {
		t.Refuse("%v", err)
	}
}

// AddUse adds to the recorded use of a key.
func AddUse(t *db.Tx, ref model.KeyRef, use model.KeyUse) {
	t.Exec(`
		INSERT INTO {key_use} AS u (`+useColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (owner, id) DO UPDATE SET events = u.events + $4,
			first_used = CASE u.first_used WHEN 0 THEN $5 ELSE u.first_used END,
			last_used = CASE WHEN $6 > u.last_used THEN $6 ELSE u.last_used END,
			last_refused = CASE WHEN $7 > u.last_refused THEN $7 ELSE u.last_refused END`,
		ref.Owner, db.Label(ref.ID), t.Now, use.Events,
		db.Millis(use.FirstUsed), db.Millis(use.LastUsed), db.Millis(use.LastRefused))
}

// addUseOfLatestEvents takes each key's last use from the latest events. A node writes its counts a moment after its
// events, so the counts of a crashed or busy node may be missing.
func addUseOfLatestEvents(t *db.Tx) {
	uses := map[model.KeyRef]model.KeyUse{}
	var salt []byte
	var id string
	var use model.KeyUse
	for range t.Query(`
		SELECT (SELECT salt FROM {sources} WHERE id = e.source), e.key_id, min(e.received_at), max(e.received_at)
		FROM (SELECT source, key_id, received_at FROM {events} ORDER BY seq DESC LIMIT $1) e GROUP BY e.source, e.key_id`,
		db.ScanRows).Each(&salt, &id, db.Time(&use.FirstUsed), db.Time(&use.LastUsed)) {
		uses[model.KeyRef{Owner: model.SourceOwner(salt), ID: id}] = use
	}
	for ref, use := range uses {
		AddUse(t, ref, use)
	}
}
