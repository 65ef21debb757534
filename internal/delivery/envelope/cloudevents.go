package envelope

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/inbox"
)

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
