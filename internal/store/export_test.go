package store

import "github.com/postern/postern/internal/store/db"

// DB lets the tests run transactions of their own.
func (s *Store) DB() *db.DB { return s.db }
