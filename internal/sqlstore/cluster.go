package sqlstore

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/model"
)

// A Server is what a shared database offers beside its tables.
type Server interface {
	Inspect(ctx context.Context) (Health, error)
	// Script runs statements in one round trip. The last must select one row of integers.
	Script(ctx context.Context, conn *sql.Conn, statements string, into ...*int64) error
	// Commit returns nil only if the commit is as durable as the server is set to
	// make it. With barrier, so is all that the transaction has read.
	Commit(ctx context.Context, conn *sql.Conn, barrier bool) error
	// Confirmed runs a commit of the caller's on a connection. It returns an error
	// if that succeeded without the standby that the server is set to wait for.
	Confirmed(conn *sql.Conn, commit func() error) error
	// Notify tells the other nodes that deliveries were queued.
	Notify(ctx context.Context, ids []model.DestinationID) error
	// Listen calls started, and then queued for what other nodes notify, until
	// it fails or ctx ends.
	Listen(ctx context.Context, started func(), queued func(model.DestinationID)) error
}

// ErrPooled means that a pooler stands before the server, so listening is no use.
var ErrPooled = errors.New("the database is behind a connection pooler")

// Health is a server's state.
type Health struct {
	// Epoch changes whenever committed data may have been lost.
	Epoch string
	// LastEvent changes as events are about to be committed.
	LastEvent int64
	// Warnings name the settings that let it lose a commit.
	Warnings []string
}

const (
	inspectEvery = time.Second
	// An epoch is trusted for epochLife after the server was asked for it.
	epochLife = 2 * time.Second
	// deafEvery is how often a node that cannot listen looks for new events.
	deafEvery = 200 * time.Millisecond
	// notifyGap gathers a busy node's notifications.
	notifyGap = 10 * time.Millisecond
)

// A cluster is what one node knows of the server. Without a server, it is this
// process alone.
type cluster struct {
	server    Server
	listening atomic.Bool
	news      chan struct{}

	mu         sync.Mutex
	untold     map[model.DestinationID]bool
	epoch      string
	epochUntil time.Time
	failure    error
}

func newCluster(server Server) *cluster {
	return &cluster{server: server, news: make(chan struct{}, 1), untold: map[model.DestinationID]bool{}, epoch: rand.Text()}
}

// inTouch returns the error of the last inspection.
func (c *cluster) inTouch() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// currentEpoch returns "" while the server does not answer.
func (c *cluster) currentEpoch() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.epoch
}

// doubt withdraws the epoch until the server has confirmed it.
func (c *cluster) doubt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epochUntil = time.Time{}
}

// CacheKey returns the name under which a cache may remember that an arrival's
// fingerprint was committed. The name is different once the store may have been
// restored or have failed over, and there is none while that cannot be known, or
// while the arrival may be needed to repair a damaged event.
func (s *Store) CacheKey(a *model.Arrival) (key [sha256.Size]byte, ok bool) {
	c := s.cluster
	c.mu.Lock()
	epoch, ok := c.epoch, c.server == nil || time.Now().Before(c.epochUntil)
	c.mu.Unlock()
	s.mu.Lock()
	salt := s.salts[a.Source]
	s.mu.Unlock()
	ok = ok && salt != nil && !s.damaged.Load() && s.checkFiles() == nil
	return sha256.Sum256(slices.Concat(salt, a.Fingerprint[:], []byte(epoch))), ok
}

// forget voids the epoch of an exclusive database, whose content has been replaced.
func (c *cluster) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epoch = rand.Text()
}

// Watch keeps a node in touch with the server and the other nodes until ctx ends.
func (s *Store) Watch(ctx context.Context, log *slog.Logger) {
	if s.cluster.server == nil {
		return
	}
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { s.listen(ctx, log) })
	beside.Go(func() { s.cluster.notify(ctx) })

	var last Health
	for stirring := false; ctx.Err() == nil; {
		health, err := s.cluster.inspect(ctx, log)
		if err == nil {
			for _, warning := range health.Warnings {
				if !slices.Contains(last.Warnings, warning) {
					log.Warn(warning)
				}
			}
			// Twice, since an event is numbered before it is committed.
			moved := health.LastEvent != last.LastEvent
			if (moved || stirring) && !s.cluster.listening.Load() {
				s.wakeAll()
			}
			last, stirring = health, moved
		}
		if err != nil || s.cluster.listening.Load() {
			sleep(ctx, inspectEvery)
		} else {
			sleep(ctx, deafEvery)
		}
	}
}

func (c *cluster) inspect(ctx context.Context, log *slog.Logger) (Health, error) {
	until := time.Now().Add(epochLife)
	// A slow link must still be able to connect.
	bounded, cancel := context.WithTimeout(ctx, 2*epochLife)
	defer cancel()
	health, err := c.server.Inspect(bounded)
	c.mu.Lock()
	failed := c.failure != nil
	if c.failure, c.epoch, c.epochUntil = err, health.Epoch, until; err != nil {
		c.epochUntil = time.Time{}
	}
	c.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil && !failed:
		log.Error("the database does not answer, so requests get 503", "error", err)
	case err == nil && failed:
		log.Info("the database answers again")
	}
	return health, err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
