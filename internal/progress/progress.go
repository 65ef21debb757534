// Package progress lets a long operation report its progress through a context.
package progress

import "context"

type key struct{}

// WithReporter returns a context in which [Report] calls report, on the goroutine that called Report.
func WithReporter(ctx context.Context, report func(done, total int64)) context.Context {
	return context.WithValue(ctx, key{}, report)
}

// Report passes the progress to the function that was given to [WithReporter]. Without one, it does nothing.
func Report(ctx context.Context, done, total int64) {
	if report, ok := ctx.Value(key{}).(func(done, total int64)); ok {
		report(done, total)
	}
}
