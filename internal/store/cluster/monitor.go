package cluster

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/wake"
)

// A Server is what PostgreSQL offers beside its tables.
type Server interface {
	Inspect(ctx context.Context) (Health, error)
	// Notify tells the other nodes that deliveries were queued.
	Notify(ctx context.Context, ids []model.DestinationID) error
	// Listen calls started, and then queued for each notification of another node, until it fails or ctx ends.
	Listen(ctx context.Context, started func(), queued func(model.DestinationID)) error
}

// ErrPooled means that there is a connection pooler in front of the server, so listening cannot work.
var ErrPooled = errors.New("the database is behind a connection pooler")

// Health is the state of a server.
type Health struct {
	// Epoch changes whenever committed data may have been lost.
	Epoch string
	// LastEvent changes when an event is about to be committed.
	LastEvent int64
	// Warnings name the settings that let the server lose a commit.
	Warnings []string
}

const (
	inspectEvery = time.Second
	// An epoch is trusted for epochLife after the server was asked for it.
	epochLife = 2 * time.Second
	// pollEvery is how often a node that cannot listen looks for new events.
	pollEvery = 200 * time.Millisecond
	// notifyGap is the pause between two notifications, during which a busy node collects the next ones.
	notifyGap = 10 * time.Millisecond
)

// A Monitor follows a server's health, and passes wake-ups between this node and the others.
type Monitor struct {
	db        *db.DB
	server    Server
	signals   *wake.Signals
	listening atomic.Bool
	// hasUnsent gets a value when a destination is added to unsent.
	hasUnsent chan struct{}

	mu     sync.Mutex
	unsent map[model.DestinationID]bool
	// epoch is from the last inspection that succeeded, which began at inspectedAt.
	epoch       string
	inspectedAt time.Time
}

// NewMonitor returns a monitor, which does its work while Watch runs.
func NewMonitor(d *db.DB, server Server, signals *wake.Signals) *Monitor {
	m := &Monitor{
		db: d, server: server, signals: signals, hasUnsent: make(chan struct{}, 1), unsent: map[model.DestinationID]bool{},
	}
	signals.Forward = func(id model.DestinationID) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unsent[id] = true
		wake.Send(m.hasUnsent)
	}
	return m
}

// Epoch returns the server's epoch. It is valid only if the server has confirmed it lately, and since the last fault.
func (m *Monitor) Epoch() (epoch string, valid bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.epoch, time.Since(m.inspectedAt) < epochLife && !m.inspectedAt.Before(m.db.LastFault())
}

// Watch runs until ctx ends.
func (m *Monitor) Watch(ctx context.Context, log *slog.Logger) {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { m.listen(ctx, log) })
	background.Go(func() { m.notify(ctx) })

	var last Health
	var failing, hadNewEvents bool
	for ctx.Err() == nil {
		health, err := m.inspect(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			m.db.NoteFault(err)
			if !failing {
				log.Error("the database does not answer, so requests get 503", "error", err)
			}
			failing = true
			job.Sleep(ctx, inspectEvery)
			continue
		}
		if failing {
			log.Info("the database answers again")
		}
		for _, warning := range health.Warnings {
			if !slices.Contains(last.Warnings, warning) {
				log.Warn(warning)
			}
		}
		// An event gets its number before it is committed, so the workers are woken in two rounds.
		hasNewEvents, pause := health.LastEvent != last.LastEvent, inspectEvery
		if !m.listening.Load() {
			pause = pollEvery
			if hasNewEvents || hadNewEvents {
				m.signals.WakeAll()
			}
		}
		last, failing, hadNewEvents = health, false, hasNewEvents
		job.Sleep(ctx, pause)
	}
}

func (m *Monitor) inspect(ctx context.Context) (Health, error) {
	start := time.Now()
	// This leaves a slow link enough time to connect.
	ctx, cancel := context.WithTimeout(ctx, 2*epochLife)
	defer cancel()
	health, err := m.server.Inspect(ctx)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.epoch, m.inspectedAt = health.Epoch, start
	}
	return health, err
}

// notify works apart from the commits, because PostgreSQL commits transactions that notify one at a time.
func (m *Monitor) notify(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.hasUnsent:
		}
		m.mu.Lock()
		ids := slices.Collect(maps.Keys(m.unsent))
		clear(m.unsent)
		m.mu.Unlock()
		bounded, cancel := context.WithTimeout(ctx, m.db.Timeout)
		_ = m.server.Notify(bounded, ids) // Workers also poll.
		cancel()
		job.Sleep(ctx, notifyGap)
	}
}

func (m *Monitor) listen(ctx context.Context, log *slog.Logger) {
	for ctx.Err() == nil {
		err := m.server.Listen(ctx, func() {
			m.listening.Store(true)
			m.signals.WakeAll()
		}, m.signals.Wake)
		m.listening.Store(false)
		if errors.Is(err, ErrPooled) {
			log.Info("the database is behind a connection pooler, so other nodes' events are found by polling",
				"every", pollEvery.String())
			return
		}
		job.Sleep(ctx, inspectEvery)
	}
}
