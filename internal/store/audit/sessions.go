package audit

import (
	"context"
	"time"

	"github.com/postern/postern/internal/store/db"
)

// SignIn starts a console session for the actor of ctx. The digest names the session.
func (s *Store) SignIn(ctx context.Context, digest []byte, life time.Duration, detail string) error {
	entry := NewEntry(ctx, "console.sign_in", "")
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Insert("sign_ins").Blob("digest", digest).Int("expires_at", t.Now+life.Milliseconds())
		entry.Write(t, detail)
	})
}

// SignedIn reports whether a session is still valid.
func (s *Store) SignedIn(ctx context.Context, digest []byte) (bool, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) bool {
		now := q.Clock().UnixMilli()
		return q.Query(`SELECT 1 FROM {sign_ins} WHERE digest = $1 AND expires_at > $2`, digest, now).Exists()
	})
}

// SignOut ends a session, on every node.
func (s *Store) SignOut(ctx context.Context, digest []byte) error {
	entry := NewEntry(ctx, "console.sign_out", "")
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		if t.Exec(`DELETE FROM {sign_ins} WHERE digest = $1`, digest) > 0 {
			entry.Write(t, "")
		}
	})
}

// PruneSessions deletes the sessions that have expired, and the records of their forms.
func PruneSessions(t *db.Tx) {
	t.Exec(`DELETE FROM {sign_ins} WHERE expires_at < $1`, t.Now)
	t.Exec(`DELETE FROM {submissions} WHERE expires_at < $1`, t.Now)
}
