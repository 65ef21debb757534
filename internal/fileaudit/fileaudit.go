// Package fileaudit writes audit records for the keys, admin tokens and people's roles that are added, changed or removed
// in the configuration file. Start at [Recorder].
//
// The store remembers each node's last file, and a node is compared with its own. So nodes whose files differ cause no
// records by restarting. The store also remembers the last change to each item, so a change that is rolled out to
// several nodes is recorded once.
package fileaudit

import (
	"context"
	"log/slog"
	"sync"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// A Store remembers the files.
type Store interface {
	FileSalt(context.Context) (string, error)
	// ChangeFileStates commits the change that decide returns. No other node can change the states meanwhile.
	ChangeFileStates(ctx context.Context, kind string, nodes []string,
		decide func(map[string]model.FileState) model.FileChange) error
}

// A File is the part of a configuration whose changes are recorded.
type File struct {
	Node string
	// Keys is nil on a node that verifies nothing. Such a node may not have the real keys.
	Keys   model.FileState
	Tokens []Token
	// OwnToken names the token, if any, that each node makes for itself.
	OwnToken string
	// OIDC is nil if nobody signs in with OpenID Connect.
	OIDC *spec.OIDC
}

// A Recorder records the changes to one node's file. It is safe for concurrent use.
type Recorder struct {
	store Store
	// peers returns the other running nodes. It is nil if the store can have only one node.
	peers func(context.Context) ([]model.Node, error)
	log   *slog.Logger

	mu sync.Mutex
	// pending is nil once the running file has been recorded.
	pending *File
	// tokens are those that were recorded last, by name.
	tokens map[string]taggedToken
}

// New returns a recorder. Peers returns the other running nodes, and is nil if there can be none.
func New(store Store, peers func(context.Context) ([]model.Node, error), log *slog.Logger) *Recorder {
	return &Recorder{store: store, peers: peers, log: log}
}

// Record compares a file that has just been applied with the last one. The very first file of a store causes no
// records. A failure is logged, and is made good by Retry or by the next start.
func (r *Recorder) Record(ctx context.Context, f File) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = &f
	if err := r.flush(ctx); err != nil {
		r.log.Error("recording the file's keys and tokens failed, and will be tried again", "error", err)
	}
}

// Retry records the running file, if that has failed so far.
func (r *Recorder) Retry(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending != nil {
		_ = r.flush(ctx) // The first failure was logged.
	}
}

// flush needs the lock.
func (r *Recorder) flush(ctx context.Context) error {
	f := r.pending
	c := comparison{name: f.Node}
	if r.peers != nil {
		peers, err := r.peers(ctx)
		if err != nil {
			return err
		}
		c.node = f.Node
		for _, peer := range peers {
			c.peers = append(c.peers, peer.Name)
		}
	}
	nodes := append([]string{latest, c.node}, c.peers...)
	if f.Keys != nil {
		c.kind, c.file = "keys", f.Keys
		if err := r.store.ChangeFileStates(ctx, c.kind, nodes, c.decide); err != nil {
			return err
		}
	}

	c.kind, c.file = "oidc", describeOIDC(f.OIDC)
	if err := r.store.ChangeFileStates(ctx, c.kind, nodes, c.decide); err != nil {
		return err
	}

	salt, err := r.store.FileSalt(ctx)
	if err != nil {
		return err
	}
	tokens, err := tagTokens(f.Tokens, salt, r.tokens)
	if err != nil {
		return err
	}
	c.kind, c.own = "tokens", f.OwnToken
	c.file, c.replaced = describeTokens(tokens, r.tokens)
	if err := r.store.ChangeFileStates(ctx, c.kind, nodes, c.decide); err != nil {
		return err
	}
	r.pending, r.tokens = nil, tokens
	return nil
}
