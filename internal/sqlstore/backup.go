package sqlstore

import (
	"context"
	"fmt"
	"os"

	"github.com/postern/postern/internal/model"
)

// Backup returns a consistent copy of a live SQLite store, in a temporary file
// that is gone once it is closed. The copy holds the audit record of its making.
func (s *Store) Backup(ctx context.Context) (*os.File, error) {
	if err := s.checkFiles(); err != nil {
		return nil, err
	}
	if s.db.Copy == nil {
		return nil, model.Refusal("this store is PostgreSQL; back it up with: pg_dump --schema postern")
	}
	a := newAct(ctx, "backup", "")
	if err := s.do(ctx, together, &job{run: func(t *tx) error { return t.audit(a, "") }}); err != nil {
		return nil, fmt.Errorf("back up: %w", err)
	}
	file, err := s.db.Copy(ctx)
	if err != nil {
		return nil, fmt.Errorf("back up: %w", err)
	}
	return file, nil
}
