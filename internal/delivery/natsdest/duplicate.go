package natsdest

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/envelope"
)

// onDuplicate finds out whose message the stream already holds. An id is unique in a whole stream. So "duplicate"
// means either that an earlier attempt succeeded, or that another destination has published the same event there.
func (p *Publisher) onDuplicate(c *connection, d *inbox.Delivery, m *nats.Msg, ack *jetstream.PubAck) delivery.Result {
	foreign := d.Attempt == 1 || p.clashes.has(d, ack)
	if !foreign {
		var err error
		foreign, err = c.holdsOther(ack, m)
		if err != nil {
			return delivery.Result{Err: fmt.Errorf("read the message that has this id: %w", err)}
		}
	}
	if !foreign {
		return delivery.Result{Response: "already in " + position(ack)}
	}
	p.clashes.add(d, ack)
	err := fmt.Errorf("dropped as a duplicate: another destination has published this event to the stream %s; "+
		"give each destination of a source its own stream", ack.Stream)
	return delivery.Result{Refused: true, Err: err}
}

const lookupSubject = "$JS.API.STREAM.MSG.GET."

// holdsOther reports whether the stored message is known to differ from ours. That is unknown once the message has been
// consumed, or if we may not read it. The library's GetMsg is not used, because it needs one more permission.
func (c *connection) holdsOther(ack *jetstream.PubAck, ours *nats.Msg) (bool, error) {
	query := fmt.Appendf(nil, `{"seq":%d}`, ack.Sequence)
	reply, err := c.nc.RequestWithContext(c.lookups, lookupSubject+ack.Stream, query)
	if err != nil {
		forbidden := c.lookups.Err() != nil && c.life.Err() == nil
		if forbidden || errors.Is(err, nats.ErrNoResponders) {
			return false, nil
		}
		return false, c.explain(err)
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message *struct {
			Subject string `json:"subject"`
			Header  []byte `json:"hdrs"`
		} `json:"message"`
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil:
		return false, err
	case answer.Error != nil && answer.Error.ErrorCode == codeUnavailable:
		return false, answer.Error
	case answer.Message == nil:
		return false, nil
	}
	header, err := nats.DecodeHeadersMsg(answer.Message.Header)
	otherFormat := header.Get(envelope.ContentType) != ours.Header.Get(envelope.ContentType)
	return answer.Message.Subject != ours.Subject || otherFormat, err
}

// maxClashes bounds the memory that a mistaken configuration can take.
const maxClashes = 1 << 16

// clashes remembers which stored messages belong to other destinations, because a retry may be unable to read them.
type clashes struct {
	mu        sync.Mutex
	sequences map[clash]uint64
}

type clash struct{ destination, event string }

func (c *clashes) add(d *inbox.Delivery, ack *jetstream.PubAck) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sequences == nil {
		c.sequences = map[clash]uint64{}
	}
	for old := range c.sequences {
		if len(c.sequences) < maxClashes {
			break
		}
		delete(c.sequences, old)
	}
	c.sequences[clash{d.Destination, d.ID}] = ack.Sequence
}

func (c *clashes) has(d *inbox.Delivery, ack *jetstream.PubAck) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	sequence, found := c.sequences[clash{d.Destination, d.ID}]
	return found && sequence == ack.Sequence
}

func (c *clashes) forget(d *inbox.Delivery) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sequences, clash{d.Destination, d.ID})
}
