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
	// replicationKey holds the server's replication id in the current epoch. It has the same prefix as the nonces, so
	// an ACL that allows the nonces allows it too. It has no spaces, so it cannot collide with a nonce's key.
	replicationKey = "postern:nonce:replication-id"
	// promotionShows is how long we trust INFO to show that a server was promoted.
	// Redis clears that sign after repl-backlog-ttl, which is an hour by default.
	promotionShows = 5 * time.Second
)

// An epoch is a period in which one server has lost no nonce. All nodes share the epoch's record, and a flush removes
// that record. The record names the server's process and replication id. So a copy of the record from a replica or a
// snapshot is not valid, even if the copy comes back to the same process.
type epoch struct {
	record string
	since  time.Time
	// lifetime is the longest time for which any node needs a nonce, so every node keeps nonces that long. Nonces
	// signed at or before widened may have expired under an earlier, shorter lifetime.
	lifetime time.Duration
	widened  time.Time

	client valkey.Client
	server serverState
}

// A contact records the last server that this node used, and when.
type contact struct {
	server serverState
	at     time.Time
}

func (e *epoch) covers(n antireplay.Nonce) error {
	if floor := e.since.Add(n.MaxDrift); !n.SignedAt.After(floor) {
		return fmt.Errorf("the server is new or may have lost data, so timestamps up to %s are refused",
			floor.UTC().Format(time.RFC3339))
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
local stored = redis.call('GET', KEYS[1]) or ''
local run, since, lifetime, widened, evicted = string.match(stored, '^(%x+) (%d+) (%d+) (%d+) (%d+)$')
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

	// A new replication id counts as a loss, unless this node has just seen the old id and there was no promotion.
	idBefore := server.replicationID
	if sameServer && server.plainMaster && time.Since(last.at) < promotionShows {
		idBefore = last.server.replicationID
	}
	// An older version records no id. Its epoch stays valid only if the server shows no promotion.
	idIfUnknown := ""
	if server.plainMaster {
		idIfUnknown = server.replicationID
	}
	// If we used another server in the meantime, this server lacks the nonces of that time.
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

// Check returns nil if the server can store nonces. Call it at start and then every few seconds. Claim makes the same
// check, but after a data loss requests are rejected for a period that starts when the loss is noticed. Regular checks
// make that period start and end sooner.
func (s *Store) Check(ctx context.Context) error {
	if _, err := s.check(ctx, 0); err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}

// check shares one round trip among all concurrent callers. No caller can cancel that round trip.
func (s *Store) check(ctx context.Context, lifetime time.Duration) (*epoch, error) {
	milliseconds := strconv.FormatInt((lifetime + time.Millisecond - 1).Milliseconds(), 10)
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the server: %w", ctx.Err())
	case result := <-s.checks.DoChan(milliseconds, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		e, err := s.join(ctx, milliseconds)
		s.current.Store(e)
		return e, err
	}):
		e, _ := result.Val.(*epoch)
		return e, result.Err
	}
}

// join inspects the server and joins its epoch. If the connection is replaced between the two steps, the record may go
// to a different server. That is safe, because each batch of claims inspects the server again.
func (s *Store) join(ctx context.Context, lifetime string) (*epoch, error) {
	c, err := s.connect()
	if err != nil {
		return nil, err
	}
	server, err := s.inspect(c.Do(ctx, c.B().Info().Build()))
	if err != nil {
		return nil, err
	}
	script := c.B().Eval().Script(joinEpoch).Numkeys(2).Key(epochKey, replicationKey)
	record, err := c.Do(ctx, script.Arg(s.joinArguments(server, lifetime)...).Build()).ToString()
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

// confirm returns nil if the replies to a GET of the record and to INFO show that the epoch is still current.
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
