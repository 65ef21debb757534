package audit

import (
	"context"
	"time"

	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
)

// ClaimSubmission records that a form of the console has been sent. Only the first call with a digest reports true.
func (s *Store) ClaimSubmission(ctx context.Context, digest []byte, life time.Duration) (first bool, err error) {
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) bool {
		return t.Exec(`INSERT INTO {submissions} (digest, result, expires_at) VALUES ($1, '', $2) ON CONFLICT DO NOTHING`,
			digest, t.Now+life.Milliseconds()) == 1
	})
}

// FinishSubmission stores the result of a form that has been claimed.
func (s *Store) FinishSubmission(ctx context.Context, digest []byte, result string) error {
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Exec(`UPDATE {submissions} SET result = $2 WHERE digest = $1`, digest, t.EncodeText(resultCell(digest), result))
	})
}

// SubmissionResult returns the result of a form, or "" if there is none yet.
func (s *Store) SubmissionResult(ctx context.Context, digest []byte) (string, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) (result string) {
		q.Query(`SELECT result FROM {submissions} WHERE digest = $1`, digest).One(&result)
		return q.DecodeText(resultCell(digest), result)
	})
}

func resultCell(digest []byte) codec.Cell { return codec.SubmissionResult.At().With(string(digest)) }
