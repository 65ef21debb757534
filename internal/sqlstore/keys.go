package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/postern/postern/internal/model"
)

// SourceOwner returns the owner that a source of the last [Store.Register] is.
func (s *Store) SourceOwner(name string) model.KeyOwner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return model.SourceOwner(s.salts[name])
}

// KeyRevision returns the book's revision, cheaply.
func (s *Store) KeyRevision(ctx context.Context) (revision int64, err error) {
	_, err = one(ctx, s.reader, []any{&revision}, `SELECT coalesce(max(revision), 0) FROM keys`)
	return revision, err
}

// Keys returns the book.
func (s *Store) Keys(ctx context.Context) (model.KeySnapshot, error) {
	book, err := readKeyBook(ctx, s.reader)
	if err != nil {
		return book, fmt.Errorf("read keys: %w", err)
	}
	return book, nil
}

func readKeyBook(ctx context.Context, q querier) (book model.KeySnapshot, err error) {
	book.Uses, book.Sources = map[model.KeyRef]model.KeyUse{}, map[model.KeyOwner]string{}
	if book.Rows, err = collect(ctx, q, func(rows *sql.Rows) (k model.KeyRow, err error) {
		var revision int64
		err = rows.Scan(&k.Owner, &k.ID, &k.Fingerprint, &k.Stored, &k.Encrypted, &k.Master, &k.Group,
			instant{&k.NotBefore}, instant{&k.NotAfter}, instant{&k.RotatedAt}, instant{&k.RetiredAt}, &revision)
		book.Revision = max(book.Revision, revision)
		return k, err
	}, `SELECT `+keyColumns+` FROM keys ORDER BY owner, id, fingerprint`); err != nil {
		return book, err
	}
	if _, err = collect(ctx, q, func(rows *sql.Rows) (ref model.KeyRef, err error) {
		var use model.KeyUse
		err = rows.Scan(&ref.Owner, &ref.ID, instant{&use.FirstSeen}, &use.Events,
			instant{&use.FirstUsed}, instant{&use.LastUsed}, instant{&use.LastRefused})
		book.Uses[ref] = use
		return ref, err
	}, `SELECT `+useColumns+` FROM key_use`); err != nil {
		return book, err
	}
	if book.Unrecovered, err = countUnrecovered(ctx, q); err != nil {
		return book, err
	}
	_, err = collect(ctx, q, func(rows *sql.Rows) (name string, err error) {
		var salt []byte
		err = rows.Scan(&name, &salt)
		book.Sources[model.SourceOwner(salt)] = name
		return name, err
	}, `SELECT name, salt FROM sources`)
	return book, err
}

const (
	keyColumns = `owner, id, fingerprint, stored, sealed, master, key_group, not_before, not_after, rotated_at, retired_at, revision`
	useColumns = `owner, id, first_seen, events, first_used, last_used, last_refused`
)

// ChangeKeys shows decide the book, which no node can change meanwhile, and
// commits its answer. It may call it more than once. It returns the revision.
func (s *Store) ChangeKeys(ctx context.Context, action, subject string, decide func(model.KeySnapshot) (model.KeyChange, error)) (int64, error) {
	a := newAct(ctx, action, subject)
	return write(ctx, s, alone, func(t *tx) (int64, error) {
		if err := t.recallKeyUse(); err != nil {
			return 0, err
		}
		book, err := readKeyBook(t.ctx, t)
		if err != nil {
			return 0, err
		}
		change, err := decide(book)
		if err != nil || len(change.Rows) == 0 {
			return book.Revision, err
		}
		// With the time in it, no revision comes again after the store has lost commits.
		revision := max(book.Revision+1, t.now)
		for _, k := range change.Rows {
			if _, err := t.exec(`
				INSERT INTO keys (`+keyColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
				ON CONFLICT (owner, id, fingerprint) DO UPDATE SET sealed = excluded.sealed, master = excluded.master,
					not_after = excluded.not_after, rotated_at = excluded.rotated_at, retired_at = excluded.retired_at, revision = excluded.revision`,
				string(k.Owner), k.ID, k.Fingerprint, asInt(k.Stored), append([]byte{}, k.Encrypted...), k.Master, k.Group,
				toMillis(k.NotBefore), toMillis(k.NotAfter), toMillis(k.RotatedAt), toMillis(k.RetiredAt), revision); err != nil {
				return 0, err
			}
			if err := t.addKeyUse(k.KeyRef, model.KeyUse{}); err != nil {
				return 0, err
			}
		}
		return revision, t.audit(a, change.Detail)
	})
}

// meetKeys records when the store first learnt of a configuration's keys, which
// tells newer ones from older.
func (t *tx) meetKeys(refs []model.KeyRef) error {
	for _, ref := range refs {
		t.insert(meetKey, string(ref.Owner), clean(ref.ID, maxLabel), t.now, int64(0), int64(0), int64(0))
	}
	return t.recallKeyUse()
}

var meetKey = newInserter(`INSERT OR FAIL INTO key_use`, `owner text, id text, first_seen, events, first_used, last_used`, `ON CONFLICT DO NOTHING`)

func (t *tx) addKeyUse(ref model.KeyRef, use model.KeyUse) error {
	_, err := t.exec(`
		INSERT INTO key_use AS u (`+useColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (owner, id) DO UPDATE SET events = u.events + excluded.events,
			first_used = CASE u.first_used WHEN 0 THEN excluded.first_used ELSE u.first_used END,
			last_used = CASE WHEN excluded.last_used > u.last_used THEN excluded.last_used ELSE u.last_used END,
			last_refused = CASE WHEN excluded.last_refused > u.last_refused THEN excluded.last_refused ELSE u.last_refused END`,
		string(ref.Owner), clean(ref.ID, maxLabel), t.now, use.Events,
		toMillis(use.FirstUsed), toMillis(use.LastUsed), toMillis(use.LastRefused))
	return err
}

// recallKeyUse takes keys' last use from the latest events. Counts are written a
// moment after their events, so those of a crashed or busy node may be missing.
func (t *tx) recallKeyUse() error {
	uses := map[model.KeyRef]model.KeyUse{}
	_, err := rowsOf(t, func(rows *sql.Rows) (ref model.KeyRef, err error) {
		var salt []byte
		var use model.KeyUse
		err = rows.Scan(&salt, &ref.ID, instant{&use.FirstUsed}, instant{&use.LastUsed})
		ref.Owner = model.SourceOwner(salt)
		uses[ref] = use
		return ref, err
	}, `
		SELECT (SELECT salt FROM sources WHERE id = e.source), e.key_id, min(e.received_at), max(e.received_at)
		FROM (SELECT source, key_id, received_at FROM events ORDER BY seq DESC LIMIT ?) e GROUP BY e.source, e.key_id`, scanRows)
	for ref, use := range uses {
		if err == nil {
			err = t.addKeyUse(ref, use)
		}
	}
	return err
}
