// Package envelope turns a delivery into the body and headers that are sent to every kind of destination.
package envelope

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// ContentType is the name of the header with the body's type. CloudEvents' Kafka binding needs it in lower case.
const ContentType = "content-type"

// A Message is what one attempt sends.
type Message struct {
	Body    []byte
	Headers []Header
}

// A Header has a non-empty value of printable ASCII. The case of its name must not change: brokers match names exactly.
type Header struct{ Name, Value string }

// Wrap returns the message for an attempt that starts now. Its body may share memory with the lease.
func Wrap(to *spec.Destination, l *model.Lease) (Message, error) {
	d, traceparent := &l.Delivery, l.Traceparent
	m := Message{Body: d.Body, Headers: make([]Header, 0, 12+len(d.Header))}
	contentType := d.ContentType
	if to.CloudEvents {
		var err error
		m.Body, err = cloudEvent(d, traceparent)
		if err != nil {
			return Message{}, err
		}
		contentType = cloudEventsType
	}

	// The scheme language lets none of the provider's headers share a name with ours.
	for name := range d.Header {
		m.add(name, d.Header.Get(name))
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	m.add(ContentType, contentType)
	m.add("webhook-id", d.ID)
	m.add("webhook-timestamp", timestamp)
	m.add("webhook-signature", to.SigningKeys.Sign(d.ID, timestamp, m.Body))
	m.add("traceparent", traceparent)
	m.add("Postern-Source", d.Source)
	m.add("Postern-Event-Type", d.Type)
	m.add("Postern-Attempt", strconv.Itoa(d.Attempt))
	m.add("Postern-Object", d.Object)
	m.add("Postern-Status", d.Status)
	if d.Sequence > 0 {
		m.add("Postern-Sequence", strconv.FormatInt(d.Sequence, 10))
	}
	if d.Stale {
		m.add("Postern-Stale", "true")
	}
	return m, nil
}

func (m *Message) add(name, value string) {
	if value != "" {
		m.Headers = append(m.Headers, Header{name, headerValue(value)})
	}
}

// headerValue percent-encodes what is not printable ASCII. A line break in an event's type must neither add a header
// nor make the event undeliverable.
func headerValue(text string) string {
	unsafe := func(r rune) bool { return r < ' ' || r > '~' }
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out []byte
	for _, b := range []byte(text) {
		if unsafe(rune(b)) {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

const cloudEventsType = "application/cloudevents+json"

// cloudEvent wraps a delivery in CloudEvents 1.0. Then the signature also covers what otherwise travels in headers.
func cloudEvent(d *inbox.Delivery, traceparent string) ([]byte, error) {
	event := struct {
		SpecVersion string    `json:"specversion"`
		ID          string    `json:"id"`
		Source      string    `json:"source"`
		Type        string    `json:"type"`
		Subject     string    `json:"subject,omitempty"`
		Time        time.Time `json:"time"`
		ContentType string    `json:"datacontenttype,omitempty"`
		Traceparent string    `json:"traceparent"`
		Attempt     int       `json:"posternattempt"`
		Status      string    `json:"posternstatus,omitempty"`
		Sequence    string    `json:"posternsequence,omitempty"`
		Stale       bool      `json:"posternstale,omitempty"`
	}{
		SpecVersion: "1.0", ID: d.ID, Source: d.Source, Type: cmp.Or(d.Type, "postern.event"), Subject: d.Object,
		Time: d.ReceivedAt, ContentType: d.ContentType, Traceparent: traceparent,
		Attempt: d.Attempt, Status: d.Status, Stale: d.Stale,
	}
	if d.Sequence > 0 {
		// It is a string, because CloudEvents' integers have 32 bits.
		event.Sequence = strconv.FormatInt(d.Sequence, 10)
	}
	isJSON := json.Valid(d.Body) && utf8.Valid(d.Body)
	if isJSON {
		event.ContentType = "application/json"
	}
	envelope, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	// The body is appended as it is, because an encoder would reformat the provider's JSON.
	envelope = envelope[:len(envelope)-1]
	if isJSON {
		return slices.Concat(envelope, []byte(`,"data":`), d.Body, []byte("}")), nil
	}
	return append(base64.StdEncoding.AppendEncode(append(envelope, `,"data_base64":"`...), d.Body), `"}`...), nil
}
