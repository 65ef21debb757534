package retention

import (
	"context"
	"crypto/rand"

	"github.com/postern/postern/internal/store/db"
)

// OweWipe notes that the database's files have bytes which must not stay there. The note outlasts a crash.
func OweWipe(t *db.Tx) { t.Exec(`INSERT INTO {wipes} (token) VALUES ($1)`, rand.Text()) }

// Wipe removes the bytes of deleted rows from the database's files, if that is owed. After an error it is still owed.
// Otherwise left is empty, or tells the operator what cannot be removed.
func (s *Store) Wipe(ctx context.Context) (left string, err error) {
	if err := s.lockWipes(ctx); err != nil {
		return "", err
	}
	defer s.unlockWipes()
	owed, err := db.Read(ctx, s.db, func(q *db.Conn) []string {
		var token string
		return db.All(q.Query(`SELECT token FROM {wipes}`), &token, &token)
	})
	if len(owed) == 0 {
		return "", err
	}
	if left, err = s.db.Wipe(ctx); err != nil {
		return "", err
	}
	return left, s.db.Do(ctx, db.SharedLock, func(t *db.Tx) { t.Exec(`DELETE FROM {wipes} WHERE token`+t.In("$1"), owed) })
}

// WipeNow is Wipe for a caller that itself remembers that a wipe is owed.
func (s *Store) WipeNow(ctx context.Context) (left string, err error) {
	if err := s.lockWipes(ctx); err != nil {
		return "", err
	}
	defer s.unlockWipes()
	return s.db.Wipe(ctx)
}

func (s *Store) lockWipes(ctx context.Context) error {
	select {
	case s.wiping <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) unlockWipes() { <-s.wiping }
