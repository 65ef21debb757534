package natsdest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/postern/postern/internal/spec"
)

const (
	// connectTimeout applies to each server, so that after a silent one an attempt has time to try another.
	connectTimeout = 4 * time.Second
	// pingInterval finds a dead connection before an attempt is lost to it.
	pingInterval = 20 * time.Second
)

// A connection never reconnects. The NATS library would buffer messages, and send them after their attempts had failed.
type connection struct {
	// life ends with the connection, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// lookups ends with life, or once the server forbids reading the stream.
	lookups    context.Context
	endLookups context.CancelFunc

	// nc and js are set before ready is closed.
	nc            *nats.Conn
	js            jetstream.JetStream
	ready, closed chan struct{}
}

// connect returns at once, so that concurrent attempts share one handshake.
func connect(b *spec.Broker) *connection {
	c := &connection{ready: make(chan struct{}), closed: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.lookups, c.endLookups = context.WithCancel(c.life)
	go func() {
		defer close(c.closed)
		if err := c.open(b); err != nil {
			c.end(fmt.Errorf("connect to NATS: %w", err))
		} else {
			close(c.ready)
		}
		<-c.life.Done()
		if c.nc != nil {
			c.nc.Close()
		}
	}()
	return c
}

func (c *connection) open(b *spec.Broker) error {
	o := nats.GetDefaultOptions()
	o.Name, o.AllowReconnect, o.Timeout, o.PingInterval = "postern", false, connectTimeout, pingInterval
	o.CustomDialer, o.SkipHostLookup, o.TLSConfig = c, true, b.TLS
	// Credentials go only to the servers that the operator listed.
	o.IgnoreDiscoveredServers = true
	for _, server := range b.Servers {
		o.Servers = append(o.Servers, "nats://"+server)
	}
	o.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) { c.handleAsyncError(err) }
	o.ClosedCB = func(nc *nats.Conn) { c.end(lost(nc)) }
	err := logIn(&o, b.Login)
	if err == nil {
		c.nc, err = o.Connect()
	}
	if err == nil {
		c.js, err = jetstream.New(c.nc)
	}
	return err
}

func logIn(o *nats.Options, login spec.BrokerLogin) error {
	o.User, o.Password, o.Token = login.Username, login.Password.Reveal(), login.Token.Reveal()
	if login.Seed.Reveal() == "" {
		return nil
	}
	pair, err := nkeys.FromSeed([]byte(login.Seed.Reveal()))
	if err != nil {
		return err
	}
	o.SignatureCB = pair.Sign
	if login.JWT.Reveal() != "" {
		o.UserJWT = func() (string, error) { return login.JWT.Reveal(), nil }
		return nil
	}
	o.Nkey, err = pair.PublicKey()
	return err
}

// Dial gives the library a socket that closes when the connection ends.
func (c *connection) Dial(network, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(c.life, network, address)
	if err == nil {
		context.AfterFunc(c.life, func() { _ = socket.Close() })
	}
	return socket, err
}

// handleAsyncError handles the errors that the server sends in place of an answer.
// Without it, a missing permission would look like a timeout.
func (c *connection) handleAsyncError(err error) {
	if errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), lookupSubject) {
		c.endLookups()
	} else {
		c.end(err)
	}
}

func (c *connection) await() error {
	select {
	case <-c.ready:
	case <-c.life.Done():
	}
	return context.Cause(c.life)
}

// explain returns the reason why the connection was closed, if it was. Otherwise it returns err.
func (c *connection) explain(err error) error {
	if c.nc.IsClosed() {
		// The next attempt must not find it still in use.
		c.end(lost(c.nc))
	}
	if cause := context.Cause(c.life); cause != nil {
		return cause
	}
	return err
}

func lost(nc *nats.Conn) error {
	if err := nc.LastError(); err != nil {
		return fmt.Errorf("the connection to NATS was lost: %w", err)
	}
	return errors.New("the connection to NATS was lost")
}
