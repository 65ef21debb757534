// Package cluster coordinates the nodes that share a store. On SQLite there is only one node.
package cluster

import (
	"context"
	"log/slog"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// A Cluster is the nodes of one store, as one of them sees it.
type Cluster interface {
	// Shared reports whether there can be other nodes.
	Shared() bool
	// Watch keeps this node in touch with the database and with the other nodes, until ctx ends.
	Watch(ctx context.Context, log *slog.Logger)
	// RunSingleton runs a periodic job, unless another node is running it, or started it less than about one period
	// ago. The job's context ends if another node takes over. The name is stored.
	RunSingleton(ctx context.Context, name string, every time.Duration, run func(context.Context) error) error
	// Heartbeat tells the other nodes that this one has these destinations, for [model.HeartbeatTTL].
	Heartbeat(ctx context.Context, ids []model.DestinationID) error
	// ReportNode tells the other nodes about this one, and RemoveNode tells them that it has stopped.
	ReportNode(ctx context.Context, n model.Node) error
	RemoveNode(ctx context.Context, id string) error
	// OtherNodes returns the running nodes, except for the one with that id.
	OtherNodes(ctx context.Context, id string) ([]model.Node, error)
	// CorrectClock moves the times that lie in the future because the clock was set back.
	CorrectClock(t *db.Tx)
	// Prune deletes the nodes that are long gone.
	Prune(t *db.Tx)
}

// Single returns the cluster of a process that has its store to itself.
func Single() Cluster { return single{} }

type single struct{}

func (single) Shared() bool                                             { return false }
func (single) Watch(context.Context, *slog.Logger)                      {}
func (single) Heartbeat(context.Context, []model.DestinationID) error   { return nil }
func (single) ReportNode(context.Context, model.Node) error             { return nil }
func (single) RemoveNode(context.Context, string) error                 { return nil }
func (single) OtherNodes(context.Context, string) ([]model.Node, error) { return nil, nil }
func (single) CorrectClock(*db.Tx)                                      {}
func (single) Prune(*db.Tx)                                             {}

func (single) RunSingleton(ctx context.Context, _ string, _ time.Duration, run func(context.Context) error) error {
	return run(ctx)
}
