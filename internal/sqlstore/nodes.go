package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/postern/postern/internal/model"
)

// ReportNode tells the other nodes of this one.
func (s *Store) ReportNode(ctx context.Context, n model.Node) error {
	facts, err := json.Marshal(n)
	if err != nil || !s.Shared() {
		return err
	}
	_, err = write(ctx, s, together, func(t *tx) (int64, error) {
		return t.exec(`INSERT INTO nodes (id, seen_at, facts) VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET seen_at = ?2, facts = ?3`, n.ID, t.now, string(facts))
	})
	return err
}

// RemoveNode tells them that it has stopped.
func (s *Store) RemoveNode(ctx context.Context, id string) error {
	if !s.Shared() {
		return nil
	}
	_, err := write(ctx, s, together, func(t *tx) (int64, error) { return t.exec(`DELETE FROM nodes WHERE id = ?`, id) })
	return err
}

// OtherNodes returns those that are running, but for the one with that id.
func (s *Store) OtherNodes(ctx context.Context, id string) ([]model.Node, error) {
	if !s.Shared() {
		return nil, nil
	}
	nodes, err := collect(ctx, s.reader, func(rows *sql.Rows) (n model.Node, err error) {
		var facts []byte
		if err = rows.Scan(&facts); err == nil {
			err = json.Unmarshal(facts, &n)
		}
		return n, err
	}, `SELECT facts FROM nodes WHERE id <> ? AND seen_at > postern.now() - ?`, id, model.NodeTTL.Milliseconds())
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	return nodes, nil
}
