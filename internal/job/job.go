// Package job has what the background jobs share: timing, backoff, shutdown, and calling the user's code safely.
package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// EverySecond calls run at once, and then each second until ctx ends.
func EverySecond(ctx context.Context, run func()) {
	ticker := time.Tick(time.Second)
	for ctx.Err() == nil {
		run()
		select {
		case <-ctx.Done():
		case <-ticker:
		}
	}
}

// Sleep returns after d, or as soon as ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Backoff returns the wait after an attempt. It starts at first, and doubles with each attempt up to longest.
func Backoff(first, longest time.Duration, attempt int) time.Duration {
	return min(first<<min(attempt-1, 20), longest)
}

// FinalWrite returns a context that outlives a shutdown just long enough to record finished work.
func FinalWrite(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 4*time.Second)
}

// A Group runs jobs in the background, at most one of each name at a time.
type Group struct {
	all     sync.WaitGroup
	running sync.Map
}

// Start starts a job, unless one of that name is still running.
func (g *Group) Start(name string, run func()) {
	if _, running := g.running.LoadOrStore(name, true); running {
		return
	}
	g.all.Go(func() {
		defer g.running.Delete(name)
		run()
	})
}

// Wait returns once all jobs have ended.
func (g *Group) Wait() { g.all.Wait() }

// Isolate calls the user's code on a goroutine of its own, and turns a panic or a runtime.Goexit into an error.
// It logs a panic with the given attributes.
func Isolate(log *slog.Logger, call func() error, about ...slog.Attr) error {
	done := make(chan error)
	go func() {
		err := errors.New("the handler ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
				about = append(about, slog.String("error", err.Error()), slog.String("stack", string(debug.Stack())))
				log.LogAttrs(context.Background(), slog.LevelError, "a handler panicked", about...)
			}
			done <- err
		}()
		result := call()
		if result != nil {
			// The user's Error method may panic too, so it is called here.
			result = userError{result, result.Error()}
		}
		err = result
	}()
	return <-done
}

type userError struct {
	cause error
	text  string
}

func (e userError) Error() string { return e.text }
func (e userError) Unwrap() error { return e.cause }
