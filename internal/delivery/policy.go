package delivery

import "time"

// A Policy says which events a destination gets, and how they are tried.
type Policy struct {
	Name        string
	RenamedFrom string
	// URL is empty for a Go function, and holds no credentials if it is a broker's.
	URL string

	Types     []string
	SkipStale bool
	Paused    bool

	// Retry holds the waits between attempts.
	Retry       []time.Duration
	Timeout     time.Duration
	Concurrency int
	// Rate is in attempts a second, and 0 for no limit.
	Rate float64
	// The breaker opens for BreakerCooldown once the first attempts of
	// BreakerFailures events in a row have failed.
	BreakerFailures int
	BreakerCooldown time.Duration
}

// MaxConcurrency is the most that a policy may ask for.
const MaxConcurrency = 1024

// DefaultPolicy has retries that span three days, so that an outage over a
// weekend loses nothing.
func DefaultPolicy() Policy {
	const s, m, h = time.Second, time.Minute, time.Hour
	return Policy{
		Name:    "app",
		Retry:   []time.Duration{2 * s, 10 * s, m, 5 * m, 15 * m, 40 * m, h, 2 * h, 4 * h, 8 * h, 8 * h, 12 * h, 12 * h, 24 * h},
		Timeout: 15 * s, Concurrency: 32, BreakerFailures: 10, BreakerCooldown: 5 * s,
	}
}
