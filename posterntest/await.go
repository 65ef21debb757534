package posterntest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern"
	"github.com/postern/postern/internal/model"
)

const (
	maxWait = time.Minute
	// maxNew is more than the events and messages that one callback can cause.
	maxNew = 2000
)

// awaitAttempts runs a step, and waits for the first attempts of the events and messages that the step has stored.
func (g *Gateway) awaitAttempts(step func() error) error {
	g.sending.Lock()
	defer g.sending.Unlock()
	all := model.EventFilter{Messages: true}
	before, err := g.store.Query.Events(g.t.Context(), all, 0, 1)
	if err != nil {
		return err
	}
	if err := step(); err != nil {
		return err
	}
	after, err := g.store.Query.Events(g.t.Context(), all, 0, maxNew)
	for _, event := range slices.Backward(after) {
		// After a failure, the next message of the same payment would wait for the retry.
		if isNew := len(before) == 0 || event.Cursor > before[0].Cursor; isNew && err == nil {
			err = g.await(event.ID)
		}
	}
	return err
}

// awaitReading waits until the gateway has read a source's events into payments, if a handler takes those.
func (g *Gateway) awaitReading(s *source) error {
	if !slices.ContainsFunc(s.Deliver, func(d postern.Destination) bool { return d.Payments }) {
		return nil
	}
	for deadline := time.Now().Add(maxWait); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		all, err := g.store.Ledger.Work(g.t.Context(), model.LedgerSources{s.Name: {Reports: s.scheme.Reports}})
		if work := all[s.Name]; err != nil || !work.New && !work.Variants {
			return err
		}
	}
	return fmt.Errorf("posterntest: the event was not read for payments within %s", maxWait)
}

func (g *Gateway) await(id string) error {
	for deadline := time.Now().Add(maxWait); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		event, err := g.store.Query.Event(g.t.Context(), id)
		if err != nil {
			return err
		}
		event.Deliveries = slices.DeleteFunc(event.Deliveries, func(d model.DeliveryStatus) bool { return d.State == model.Filtered })
		if slices.ContainsFunc(event.Deliveries, func(d model.DeliveryStatus) bool { return len(d.History) == 0 }) {
			continue
		}
		for _, d := range event.Deliveries {
			if failure := d.History[0].Error; failure != "" && d.State != model.Skipped {
				err = errors.Join(err, fmt.Errorf("%s: %s", d.Destination, failure))
			}
		}
		return err
	}
	return fmt.Errorf("posterntest: no attempt ended within %s; "+
		"an earlier event of the same payment may be waiting for a retry", maxWait)
}
