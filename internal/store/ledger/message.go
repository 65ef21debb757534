package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// A message is a payment message that is to be stored and queued.
type message struct {
	inbox.PaymentMessage
	account      *account
	identity     dedupe.Key
	traceID      string
	destinations []routes.DestinationRow
	// filtered holds the destinations that the message is made for, but whose where leaves it out.
	filtered []filteredMessage
}

type addressee struct {
	account     *account
	destination model.DestinationID
}

type filteredMessage struct {
	model.Filtering
	destination model.DestinationID
}

// tell makes the messages about a change. Nearly always, all destinations get the same one. It returns the
// destinations whose where leaves their message out, and those that must not hear of the change.
func (t *tx) tell(a *account, c payment.Change, why cause) (left []model.Filtering, untold []string) {
	first := len(t.messages)
	for _, d := range a.source.MessageDestinations() {
		if notice, tell := a.Tell(listenerOf(d), c); tell {
			t.addMessage(a, notice, why, d, first)
		} else {
			untold = append(untold, d.Name)
		}
	}
	t.noteMessages(first)
	for _, m := range t.messages[first:] {
		for _, f := range m.filtered {
			left = append(left, f.Filtering)
		}
	}
	return left, untold
}

// addMessage adds a destination to an equal message from index first on, or else makes a new message.
func (t *tx) addMessage(a *account, n payment.Notice, why cause, d routes.DestinationRow, first int) {
	messageType, opening := a.Type(n.Change), n.Opening.Money()
	if !d.MessageTypes.Match(messageType) {
		return
	}
	i := slices.IndexFunc(t.messages[first:], func(m *message) bool {
		return m.Type == messageType && *cmp.Or(m.Data.OpeningCredit, new(inbox.Money)) == *cmp.Or(opening, new(inbox.Money))
	})
	if i >= 0 {
		t.address(t.messages[first+i], d)
		return
	}
	switch {
	case n.IsPaid():
		why.name = ""
	case a.RestatedAt != 0:
		// The same cause may have had a message with another credit before the loss.
		why.name += fmt.Sprint(" restated ", a.RestatedAt, " ", a.Version)
	}
	m := &message{account: a, identity: messageIdentity(a, messageType, why.name)}
	m.traceID = cmp.Or(why.traceID, hex.EncodeToString(m.identity[:]))
	m.Type, m.Timestamp, m.Data = messageType, db.FromMillis(t.Now), a.Data(a.source.Name, a.provider)
	m.Data.OpeningCredit = opening
	t.address(m, d)
	t.messages = append(t.messages, m)
}

// address adds a destination to a message, as one that takes it or as one that leaves it out.
func (t *tx) address(m *message, d routes.DestinationRow) {
	left := t.checkWhere(m, d)
	if left == nil {
		m.destinations = append(m.destinations, d)
		t.addressed[addressee{m.account, d.ID}] = true
		return
	}
	left.Destination = d.Name
	m.filtered = append(m.filtered, filteredMessage{*left, d.ID})
}

func (t *tx) checkWhere(m *message, d routes.DestinationRow) *model.Filtering {
	if d.Where == "" {
		return nil
	}
	body, err := json.Marshal(m.PaymentMessage)
	t.Fail(err)
	if !t.addressed[addressee{m.account, d.ID}] {
		return t.parts.Filters.CheckMessage(t.Conn, d, m.account.id, body)
	}
	left, err := t.parts.Filters.Check(d.Where, body, true)
	t.Fail(err)
	return left
}

// messageIdentity gives a message's webhook-id. It is part of the stored format. It leaves out the version and the
// source's name, so that an app recognises a message that is made again after a restore or a rename.
func messageIdentity(a *account, messageType, causeName string) dedupe.Key {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %x %x", messageType, a.ID, causeName))
	return dedupe.Hash(dedupe.Message, a.source.Salt, digest[:])
}

// noteMessages adds the messages from index first on to their payment's history.
func (t *tx) noteMessages(first int) {
	for _, m := range t.messages[first:] {
		sent := SentMessage{Type: m.Type, Version: m.Data.Version, Review: m.Data.Review, Credit: m.Data.Credit}
		for _, d := range m.destinations {
			sent.Destinations = append(sent.Destinations, d.Name)
		}
		for _, f := range m.filtered {
			sent.Filtered = append(sent.Filtered, f.Destination)
		}
		data, err := json.Marshal(sent)
		t.Fail(err)
		m.account.addEntry(entry{at: t.Now, kind: EntryMessage, event: dedupe.FormatID(m.identity[:]), data: string(data)})
	}
}

// insertMessages stores the messages under those row numbers, and returns their deliveries.
func (t *tx) insertMessages(rows []int64) (deliveries []queue.Addition) {
	for i, m := range t.messages {
		body, err := json.Marshal(m.PaymentMessage)
		t.Fail(err)
		a := m.account
		at := record.Position{
			Identity: m.identity, Seq: rows[i], Source: a.source.ID, Object: a.id, Sequence: m.Data.Version, IsMessage: true,
		}
		content := &model.Arrival{
			Type: m.Type, Object: a.ID, Status: m.Data.Status, ReceivedAt: m.Timestamp, TraceID: m.traceID,
			ContentType: "application/json", Body: body, BodyDigest: sha256.Sum256(body),
		}
		record.InsertEvent(t.Tx, at, content)
		record.InsertPayload(t.Tx, at, content)
		t.terms = append(t.terms, term{dedupe.FormatID(m.identity[:]), record.TermMessage, a, at.Seq})
		for _, d := range m.destinations {
			row := model.QueueRow{Destination: d.ID, Event: at.Seq, Object: a.id}
			deliveries = append(deliveries, queue.Addition{QueueRow: row, FirstOfPayment: !a.stored})
		}
		for _, f := range m.filtered {
			filters.Record(t.Tx, model.QueueRow{Destination: f.destination, Event: at.Seq, Object: a.id}, f.Reason)
		}
	}
	return deliveries
}

// CreditOf returns what an app should hold for a payment today. It finds nothing if the payment's row is damaged.
func CreditOf(q *db.Conn, id int64) (credit *inbox.Money, found bool) {
	var text string
	var sum int64
	q.Query(`SELECT record, checksum FROM {payments} WHERE id = $1`, id).One(&text, &sum)
	r, whole := DecodeRecord("", "", text, sum)
	return r.HeldCredit().Money(), whole
}
