package redis

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/postern/postern/antireplay"
)

const (
	epochKey = "postern:nonce-epoch"
	// checkEvery is how soon a change of the eviction policy is noticed.
	checkEvery = 5 * time.Second
)

// ErrMayEvict means that the server's maxmemory-policy is not noeviction.
var ErrMayEvict = errors.New("the server may evict live nonces; set its maxmemory-policy to noeviction")

// An epoch is a time in which one server process has lost no nonce. All nodes
// share its record, which a flush removes and which names that process, so that
// a copy in a replica or a snapshot does not pass for it.
type epoch struct {
	record string
	since  time.Time
	// lifetime is the longest that any node needs a nonce kept, and so how long
	// all keep it. Those signed up to widened may have expired before it grew.
	lifetime time.Duration
	widened  time.Time

	client valkey.Client
	// connection is the name that a check gave the connection. A new
	// connection, perhaps to another server, has none.
	connection string
	checkedAt  time.Time
}

func (e *epoch) covers(n antireplay.Nonce) error {
	if floor := e.since.Add(n.MaxDrift); !n.SignedAt.After(floor) {
		return fmt.Errorf("the server is new or may have lost data, so timestamps up to %s are refused", floor.UTC().Format(time.RFC3339))
	}
	if !n.SignedAt.After(e.widened) {
		return errors.New("the window was widened after nonces as old as this one had expired")
	}
	return nil
}

// joinEpoch takes the server's run id, the time, a lifetime, and how many keys
// the server has evicted, or nothing if that is no concern.
const joinEpoch = `
local run, since, lifetime, widened, evicted = string.match(redis.call('GET', KEYS[1]) or '', '^(%x+) (%d+) (%d+) (%d+) (%d+)$')
if run ~= ARGV[1] or ARGV[4] ~= '' and ARGV[4] ~= evicted then
	since, lifetime, widened, evicted = ARGV[2], lifetime or '0', '0', ARGV[4] ~= '' and ARGV[4] or '0'
end
if tonumber(ARGV[3]) > tonumber(lifetime) then
	if lifetime ~= '0' then
		widened = string.format('%d', math.max(widened, ARGV[2] - lifetime))
	end
	lifetime = ARGV[3]
end
local record = table.concat({ARGV[1], since, lifetime, widened, evicted}, ' ')
redis.call('SET', KEYS[1], record)
return record`

var (
	runID          = regexp.MustCompile(`run_id:(\w+)`)
	evictionPolicy = regexp.MustCompile(`maxmemory_policy:(\S+)`)
	evictedKeys    = regexp.MustCompile(`\bevicted_keys:(\d+)`)
)

// Check returns nil if the server can take nonces. Claims make their own checks,
// but the refusals that follow a loss of data last from when it is noticed, so
// call Check at start and every few seconds.
func (s *Store) Check(ctx context.Context) error {
	if _, err := s.check(ctx, 0); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}

// check shares one round among all who wait, and none can cancel it.
func (s *Store) check(ctx context.Context, lifetime time.Duration) (*epoch, error) {
	milliseconds := strconv.FormatInt((lifetime + time.Millisecond - 1).Milliseconds(), 10)
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the server: %w", ctx.Err())
	case result := <-s.checks.DoChan(milliseconds, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		e, err := s.join(ctx, milliseconds)
		s.known.Store(e)
		return e, err
	}):
		e, _ := result.Val.(*epoch)
		return e, result.Err
	}
}

func (s *Store) join(ctx context.Context, lifetime string) (*epoch, error) {
	c, err := s.connect()
	if err != nil {
		return nil, err
	}
	run, _, err := s.inspect(c.Do(ctx, c.B().Info().Build()))
	if err != nil {
		return nil, err
	}
	// The name is the run id's, so it must be read again beside the naming: the
	// connection may have been replaced.
	e := &epoch{client: c, connection: "postern-" + run, checkedAt: time.Now()}
	replies := c.DoMulti(ctx, c.B().ClientSetname().ConnectionName(e.connection).Build(), c.B().Info().Build())
	again, evicted, err := s.inspect(replies[1])
	if err != nil || again != run {
		c.Do(ctx, c.B().ClientSetname().ConnectionName("postern").Build())
		return nil, errors.Join(errors.New("the server changed during a check"), err)
	}
	if err := replies[0].Error(); err != nil {
		return nil, err
	}
	now := strconv.FormatInt(time.Now().UnixMilli()+1, 10)
	if e.record, err = c.Do(ctx, c.B().Eval().Script(joinEpoch).Numkeys(1).Key(epochKey).Arg(run, now, lifetime, evicted).Build()).ToString(); err != nil {
		return nil, err
	}
	var since, life, widened int64
	if _, err := fmt.Sscan(e.record, &run, &since, &life, &widened); err != nil {
		return nil, err
	}
	e.since, e.lifetime, e.widened = time.UnixMilli(since), time.Duration(life)*time.Millisecond, time.UnixMilli(widened)
	return e, nil
}

// inspect returns the run id in a reply to INFO and, unless eviction is allowed,
// the count of evicted keys: the policy may have been another for a while.
func (s *Store) inspect(reply valkey.ValkeyResult) (run, evicted string, err error) {
	info, err := reply.ToString()
	field := func(pattern *regexp.Regexp) string { return append(pattern.FindStringSubmatch(info), "", "")[1] }
	switch run = field(runID); {
	case err != nil:
		return "", "", err
	case run == "":
		return "", "", errors.New("INFO gives no run_id, so a restart could not be noticed")
	case s.allowEviction:
		return run, "", nil
	case field(evictionPolicy) != "noeviction":
		return "", "", ErrMayEvict
	}
	return run, field(evictedKeys), nil
}
