package watch

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	sendTimeout = 10 * time.Second
	// A notice is tried at doubling intervals up to longestRetry, for noticeLife.
	longestRetry = 5 * time.Minute
	noticeLife   = 24 * time.Hour
)

// A courier takes alerts to their channels. Each channel goes at its own pace.
type courier struct {
	*Watch
	busy
}

func newCourier(w *Watch, parts *sync.WaitGroup) *courier { return &courier{w, busy{parts: parts}} }

func (c *courier) round(ctx context.Context) error {
	for _, channel := range c.plan.Load().Channels {
		c.start(channel.Name, func() { c.serve(ctx, channel) })
	}
	return nil
}

// serve sends what a channel is owed. After a failure it keeps the channel quiet
// for as long as the service asked. The store's failures are reported elsewhere.
func (c *courier) serve(ctx context.Context, channel Channel) {
	for {
		n, _ := c.store.NextNotification(ctx, channel.Name, 3*sendTimeout)
		if n == nil {
			return
		}
		var asked, retryIn time.Duration
		var err error
		// Another node may have fired what this one's file turns off.
		if !slices.Contains(c.plan.Load().Thresholds.Off, n.Name) {
			bounded, cancel := context.WithTimeout(ctx, sendTimeout)
			asked, err = channel.Send(bounded, n.Alert)
			cancel()
			asked = min(asked, longestRetry)
			if err != nil && (n.Age < noticeLife || n.Attempt < 10) {
				retryIn = max(asked, doubling(time.Second, longestRetry, n.Attempt))
			}
			c.telemetry.Notified(n, err, retryIn > 0)
		}
		last, cancel := lastWrite(ctx)
		failure := c.store.EndNotification(last, n, retryIn)
		if cancel(); err != nil || failure != nil {
			select {
			case <-ctx.Done():
			case <-time.After(asked):
			}
			return
		}
	}
}
