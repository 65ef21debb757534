package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// Postgres returns the cluster of the nodes on a monitor's server.
func Postgres(m *Monitor) Cluster { return postgres{m} }

type postgres struct{ *Monitor }

func (postgres) Shared() bool { return true }

// A node holds a singleton job for jobLease, and renews that three times as often. The table of jobs is called duties.
const jobLease = 30 * time.Second

func (p postgres) RunSingleton(ctx context.Context, name string, every time.Duration, run func(context.Context) error) error {
	holder := rand.Text()
	taken, err := db.Write(ctx, p.db, db.SharedLock, func(t *db.Tx) int64 {
		// The job is due a little early, so that one node's timer does not miss every second period.
		return t.Exec(`
			INSERT INTO postern.duties AS d (name, holder, begun_at, held_until) VALUES ($1, $2, $3, $4)
			ON CONFLICT (name) DO UPDATE SET holder = $2, begun_at = $3, held_until = $4
			WHERE d.held_until <= $3 AND d.begun_at <= $5`,
			name, holder, t.Now, t.Now+jobLease.Milliseconds(), t.Now-(every-every/10).Milliseconds())
	})
	if taken == 0 {
		return err
	}
	holdFor := func(d time.Duration) error {
		held, err := db.Write(ctx, p.db, db.SharedLock, func(t *db.Tx) int64 {
			return t.Exec(`UPDATE postern.duties SET held_until = $1 WHERE name = $2 AND holder = $3`,
				t.Now+d.Milliseconds(), name, holder)
		})
		if err == nil && held == 0 {
			return fmt.Errorf("another node took over %s", name)
		}
		return err
	}
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error)
	go func() { done <- run(running) }()
	for renew := time.Tick(jobLease / 3); ; {
		select {
		case <-renew:
			if err := holdFor(jobLease); err != nil {
				cancel()
				return errors.Join(err, <-done)
			}
		case err := <-done:
			return errors.Join(err, holdFor(0))
		}
	}
}

func (p postgres) Heartbeat(ctx context.Context, ids []model.DestinationID) error {
	if len(ids) == 0 {
		return nil
	}
	return p.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Exec(`
			UPDATE postern.destinations SET wanted_until = $1
			WHERE id IN (SELECT id FROM postern.destinations WHERE id = ANY ($2) ORDER BY id FOR UPDATE)`,
			t.Now+model.HeartbeatTTL.Milliseconds(), ids)
	})
}

func (p postgres) ReportNode(ctx context.Context, n model.Node) error {
	return p.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		facts, err := json.Marshal(n)
		t.Fail(err)
		t.Exec(`
			INSERT INTO postern.nodes (id, seen_at, facts) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET seen_at = $2, facts = $3`, n.ID, t.Now, string(facts))
	})
}

func (p postgres) RemoveNode(ctx context.Context, id string) error {
	return p.db.Do(ctx, db.SharedLock, func(t *db.Tx) { t.Exec(`DELETE FROM postern.nodes WHERE id = $1`, id) })
}

func (p postgres) OtherNodes(ctx context.Context, id string) ([]model.Node, error) {
	nodes, err := db.Read(ctx, p.db, func(q *db.Conn) (nodes []model.Node) {
		var facts []byte
		for range q.Query(`SELECT facts FROM postern.nodes WHERE id <> $1 AND seen_at > postern.now() - $2`,
			id, model.NodeTTL.Milliseconds()).Each(&facts) {
			var n model.Node
			q.Fail(json.Unmarshal(facts, &n))
			nodes = append(nodes, n)
		}
		return nodes
	})
	return nodes, db.Wrap("list nodes", err)
}

func (postgres) CorrectClock(t *db.Tx) {
	t.Exec(`UPDATE postern.duties SET held_until = held_until - (begun_at - $1), begun_at = $1 WHERE begun_at > $1`, t.Now)
	t.Exec(`UPDATE postern.nodes SET seen_at = $1 WHERE seen_at > $1`, t.Now)
}

func (postgres) Prune(t *db.Tx) {
	t.Exec(`DELETE FROM postern.nodes WHERE seen_at < $1`, t.Now-time.Hour.Milliseconds())
}
