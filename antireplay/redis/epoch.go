package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/postern/postern/antireplay"
)

const (
	// Nodes of every version share this key, so the form of its value must not change.
	epochKey = "postern:nonce-epoch"
	// replicationKey holds the server's replication id in the current epoch.
	// It has the nonces' prefix, so that an ACL which allows them allows it. A nonce's key has spaces, and this has none.
	replicationKey = "postern:nonce:replication-id"
	// promotionShows is how long we trust INFO to show that a server was promoted.
	// Redis clears that sign after repl-backlog-ttl, which is an hour by default.
	promotionShows = 5 * time.Second
)

// An epoch is a time in which one server has lost no nonce. All nodes share its record, which a flush removes.
// The record names the server's process and its replication id. So a copy in a replica or a snapshot does not
// pass for it, even if that copy comes back to the same process.
type epoch struct {
	record string
	since  time.Time
	// lifetime is the longest that any node needs a nonce kept, and so how long
	// all keep it. Those signed up to widened may have expired before it grew.
	lifetime time.Duration
	widened  time.Time

	client valkey.Client
	server serverState
}

// A contact is the last time that this node used a server.
type contact struct {
	server serverState
	at     time.Time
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

// joinEpoch returns the current record. It begins a new epoch first if the server may have lost a nonce.
// Its arguments come from joinArguments.
const joinEpoch = `
local runNow, now, neededLifetime, evictedNow, idNow, idBefore, idIfUnknown, leftOtherServer = unpack(ARGV)
local run, since, lifetime, widened, evicted = string.match(redis.call('GET', KEYS[1]) or '', '^(%x+) (%d+) (%d+) (%d+) (%d+)$')
local id = redis.call('GET', KEYS[2]) or idIfUnknown
local lost = run ~= runNow
	or (evictedNow ~= '' and evicted ~= evictedNow)
	or (id ~= idNow and id ~= idBefore)
	or tonumber(since) < tonumber(leftOtherServer)
if lost then
	since, lifetime, widened, evicted = now, lifetime or '0', '0', evictedNow ~= '' and evictedNow or '0'
end
if tonumber(neededLifetime) > tonumber(lifetime) then
	if lifetime ~= '0' then
		widened = string.format('%d', math.max(widened, now - lifetime))
	end
	lifetime = neededLifetime
end
local record = table.concat({runNow, since, lifetime, widened, evicted}, ' ')
redis.call('SET', KEYS[1], record)
redis.call('SET', KEYS[2], idNow)
return record`

func (s *Store) joinArguments(server serverState, lifetime string) []string {
	last := s.lastContact.Load()
	sameServer := last != nil && last.server.runID == server.runID

	// A new replication id counts as a loss, unless this node saw the old id a moment ago and no promotion came between.
	idBefore := server.replicationID
	if sameServer && server.plainMaster && time.Since(last.at) < promotionShows {
		idBefore = last.server.replicationID
	}
	// An older node records no id. Its epoch stands only if the server shows no promotion.
	idIfUnknown := ""
	if server.plainMaster {
		idIfUnknown = server.replicationID
	}
	// A server that stayed a master while we used another lacks the nonces of that time.
	var leftOtherServer int64
	if last != nil && !sameServer {
		leftOtherServer = last.at.UnixMilli()
	}
	now := time.Now().UnixMilli() + 1
	return []string{
		server.runID, strconv.FormatInt(now, 10), lifetime, server.evictedKeys,
		server.replicationID, idBefore, idIfUnknown, strconv.FormatInt(leftOtherServer, 10),
	}
}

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

// join may write its record to another server than it inspected, if the connection is replaced between the two.
// That admits nothing, since each round of claims inspects the server again.
func (s *Store) join(ctx context.Context, lifetime string) (*epoch, error) {
	c, err := s.connect()
	if err != nil {
		return nil, err
	}
	server, err := s.inspect(c.Do(ctx, c.B().Info().Build()))
	if err != nil {
		return nil, err
	}
	script := c.B().Eval().Script(joinEpoch).Numkeys(2).Key(epochKey, replicationKey).Arg(s.joinArguments(server, lifetime)...)
	record, err := c.Do(ctx, script.Build()).ToString()
	if err != nil {
		return nil, err
	}
	var run string
	var since, life, widened int64
	if _, err := fmt.Sscan(record, &run, &since, &life, &widened); err != nil {
		return nil, err
	}
	s.lastContact.Store(&contact{server, time.Now()})
	return &epoch{
		record:   record,
		since:    time.UnixMilli(since),
		lifetime: time.Duration(life) * time.Millisecond,
		widened:  time.UnixMilli(widened),
		client:   c,
		server:   server,
	}, nil
}

// confirm returns nil if replies to a GET of the record and to INFO show that the epoch still lasts.
func (s *Store) confirm(e *epoch, recordReply, infoReply valkey.ValkeyResult) error {
	record, err := recordReply.ToString()
	if err != nil && !valkey.IsValkeyNil(err) {
		return err
	}
	server, err := s.inspect(infoReply)
	if err != nil {
		return err
	}
	if record != e.record || server != e.server {
		return errors.New("the server changed during the claim")
	}
	s.lastContact.Store(&contact{server, time.Now()})
	return nil
}
