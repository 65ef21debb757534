package alerting

import (
	"context"
	"slices"
	"time"

	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

const (
	sendTimeout = 10 * time.Second
	// A notification is retried for retryFor, with waits that double up to longestWait.
	longestWait = 5 * time.Minute
	retryFor    = 24 * time.Hour
)

// Notifications leases the notifications that are due, and records how sending went.
type Notifications interface {
	NextNotification(ctx context.Context, channel string, lease time.Duration) (*model.Notification, error)
	EndNotification(ctx context.Context, n *model.Notification, retryIn time.Duration) error
	RecordSend(ctx context.Context, channel string, failure error, givenUp bool) error
}

// A Notifier sends alerts to their channels. A slow channel does not delay the others.
type Notifier struct {
	store     Notifications
	spec      func() *spec.Gateway
	clients   *httpclient.Pool
	telemetry *telemetry.Telemetry
	sending   job.Group
}

// NewNotifier returns a notifier. Current returns the configuration that is in use.
func NewNotifier(s Notifications, current func() *spec.Gateway, clients *httpclient.Pool, t *telemetry.Telemetry) *Notifier {
	return &Notifier{store: s, spec: current, clients: clients, telemetry: t}
}

// Round starts sending the due notifications in the background.
func (n *Notifier) Round(ctx context.Context) {
	for _, c := range channels(n.spec().Alerts, n.clients) {
		n.telemetry.InitChannel(c.name)
		n.sending.Start(c.name, func() { n.sendDue(ctx, c) })
	}
}

// Wait returns once the sends that Round has started have ended.
func (n *Notifier) Wait() { n.sending.Wait() }

// sendDue sends a channel's due notifications. After a failure, it waits as long as the service asked, and returns.
func (n *Notifier) sendDue(ctx context.Context, c channel) {
	for {
		next, _ := n.store.NextNotification(ctx, c.name, 3*sendTimeout) // A failing store is reported elsewhere.
		if next == nil {
			return
		}
		var asked, retryIn time.Duration
		var sendErr error
		// Another node may have fired an alert that is disabled on this one.
		wanted := !slices.Contains(n.spec().Alerts.Disabled, next.Name)
		if wanted {
			sendCtx, cancel := context.WithTimeout(ctx, sendTimeout)
			answer, err := c.send(sendCtx, next.Alert)
			cancel()
			asked, sendErr = min(answer.RetryAfter, longestWait), err
			if err != nil && (next.Age < retryFor || next.Attempt < 10) {
				retryIn = max(asked, job.Backoff(time.Second, longestWait, next.Attempt))
			}
			n.telemetry.Notified(next, err, retryIn > 0)
		}
		writeCtx, cancel := job.FinalWrite(ctx)
		storeErr := n.store.EndNotification(writeCtx, next, retryIn)
		// An attempt that this node's stop cut short says nothing about the channel.
		if wanted && storeErr == nil && (sendErr == nil || ctx.Err() == nil) {
			storeErr = n.store.RecordSend(writeCtx, c.name, sendErr, sendErr != nil && retryIn == 0)
		}
		cancel()
		if sendErr != nil || storeErr != nil {
			job.Sleep(ctx, asked)
			return
		}
	}
}
