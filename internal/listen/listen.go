// Package listen is "postern listen". It pulls a destination's messages over an outgoing connection, posts each to a local
// app, and reports the app's answer. Start at [Listener.Run].
package listen

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/keyring"
)

const (
	batch = 10
	// wait is below the 30 seconds after which some proxies end a request.
	wait = 20 * time.Second
	// travel is the time for a request and its answer. After that, the connection counts as lost, as after a laptop's sleep.
	travel = 20 * time.Second

	firstPause, longestPause = 250 * time.Millisecond, 5 * time.Second
)

// A Listener joins one pull destination to one app.
type Listener struct {
	URL, App *url.URL
	Token    keyring.Secret
	// Timeout is how long the app may take to answer.
	Timeout time.Duration
	Client  *http.Client
	// Log gets a sentence for each thing that happens, and for each attempt the same record as in the gateway's log.
	Log *slog.Logger

	unsigned sync.Once
}

// Run works until ctx ends, and then reports the messages that it holds. It returns an error only for a fault that
// reconnecting cannot cure.
func (l *Listener) Run(ctx context.Context) error {
	var everConnected, connected, held bool
	for failures := 0; ctx.Err() == nil; {
		leased, err := l.lease(ctx, connected)
		if err != nil && ctx.Err() == nil {
			// Once it has worked, a strange answer more likely comes from a proxy or a captive portal, and passes.
			if _, isPermanent := errors.AsType[permanentError](err); errors.Is(err, errToken) || isPermanent && !everConnected {
				return err
			}
			if failures == 0 {
				l.Log.Warn("cannot reach the gateway, and will keep trying: " + err.Error())
			}
			connected, failures = false, failures+1
			pause(ctx, err, failures)
		}
		if err != nil {
			continue
		}
		if !connected {
			l.Log.Info(fmt.Sprintf("Connected to %s. Events go to %s. Stop with Ctrl-C.", l.URL, l.App.Redacted()))
		}
		if leased.Held && !held {
			l.Log.Warn("the destination is paused or on hold, so its events wait at the gateway")
		}
		everConnected, connected, held, failures = true, true, leased.Held, 0
		if appIsDown := l.forwardAll(ctx, leased.Messages); appIsDown {
			l.awaitApp(ctx)
		}
	}
	return nil
}

// lease does not wait unless the gateway has answered before, so that the user soon sees whether it works.
func (l *Listener) lease(ctx context.Context, connected bool) (api.Leased, error) {
	longest := time.Duration(0)
	if connected {
		longest = wait
	}
	ctx, cancel := context.WithTimeout(ctx, longest+travel)
	defer cancel()
	query := url.Values{"max": {fmt.Sprint(batch)}, "wait": {longest.String()}, "for": {(l.Timeout + travel).String()}}
	leased, err := call[api.Leased](ctx, l, "lease?"+query.Encode(), nil)
	if err == nil && leased.Messages == nil {
		err = errStranger
	}
	return leased, err
}

func pause(ctx context.Context, err error, failures int) {
	later, _ := errors.AsType[busyError](err)
	job.Sleep(ctx, max(job.Backoff(firstPause, longestPause, failures), min(later.retryAfter, time.Minute)))
}

// forwardAll posts the messages at the same time. A batch never has two about one payment.
func (l *Listener) forwardAll(ctx context.Context, messages []api.LeasedMessage) (appIsDown bool) {
	// After Ctrl-C, the messages that are leased still get their answers.
	leaseCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.Timeout+travel)
	defer cancel()
	unreached := make([]bool, len(messages))
	var all sync.WaitGroup
	for i, m := range messages {
		l.announce(m)
		all.Go(func() {
			var verdict api.Nack
			verdict, unreached[i] = l.forward(leaseCtx, m)
			l.report(leaseCtx, m, verdict)
		})
	}
	all.Wait()
	return slices.Contains(unreached, true)
}

// report sends an ack or a nack. It tries again for as long as the lease may last.
func (l *Listener) report(ctx context.Context, m api.LeasedMessage, verdict api.Nack) {
	operation, id := "ack", m.Headers["webhook-id"]
	if verdict.Error != "" {
		operation = "nack"
	}
	body, _ := json.Marshal(verdict) //nolint:errchkjson // Strings and numbers always encode.
	for failures := 0; ; failures++ {
		settled, err := call[api.Settled](ctx, l, operation, body)
		switch {
		case err == nil && len(settled.Expired) > 0:
			l.Log.Warn("the lease of " + id + " had already ended, so it may come again")
			return
		case err == nil:
			return
		case ctx.Err() != nil || errors.Is(err, errToken):
			l.Log.Warn("the gateway was not told the app's answer to " + id + ", so it will come again: " + err.Error())
			return
		}
		pause(ctx, err, failures+1)
	}
}
