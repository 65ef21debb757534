//go:build linux

package torture

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Keys are numbered. The odd ones go in the file, and the even ones in the store.
const firstKey = 1

func keyID(key int64) string    { return fmt.Sprint("v", key) }
func secretOf(key int64) string { return fmt.Sprint("whsec_number_", key) }

// rotate replaces the source's key as an operator would, whatever else is going on.
func (s *sender) rotate(ctx context.Context) {
	s.rotating.Lock()
	defer s.rotating.Unlock()
	old := s.newestKey.Load()
	next := old + 1
	s.change(ctx, next, http.StatusOK, func(c *settings) { c.keys = append(c.keys, next) }, "add")
	if ctx.Err() != nil {
		return
	}
	s.newestKey.Store(next)
	// Senders that still hold the old key would only sign again, so they are not waited for.
	s.withdrawnKey.Store(old)
	s.change(ctx, old, http.StatusUnauthorized, func(c *settings) {
		c.keys = slices.DeleteFunc(c.keys, func(key int64) bool { return key == old })
	}, "retire", "--force")
	if ctx.Err() == nil {
		s.deadKey.Store(old)
	}
}

// change edits the file or runs a command, and waits until every gateway gives that
// answer to the key.
func (s *sender) change(ctx context.Context, key int64, want int, edit func(*settings), args ...string) {
	stored := key%2 == 0
	if !stored {
		s.configure(edit)
	}
	probe := s.sign(event{}, "a probe")
	for _, n := range s.gateways {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			// A gateway with a wrong clock refuses every key.
			if now := time.Now(); s.post(ctx, n, callback(key, now, probe)).Status == want && !s.record.since(&s.record.clockSteps, now) {
				break
			}
			if stored {
				command := s.cli(s.choose(s.gateways), slices.Concat([]string{"keys"}, args, []string{"--source", "stripe",
					"--id", keyID(key)})...)
				command.Stdin = strings.NewReader(secretOf(key))
				_ = command.Run() // It may meet a fault, or have been done already.
			}
		}
	}
}
