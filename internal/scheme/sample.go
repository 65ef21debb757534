package scheme

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/postern/postern/internal/yamlread"
)

// A sample is an example event for testing a scheme.
type sample struct {
	body   string
	header http.Header
	// query lists the body's fields that the provider repeats in the query.
	query []string
}

func readSample(v yamlread.Value) sample {
	o := v.Object("body", "headers", "query")
	s := sample{body: o.Get("body").Word(`{"event_id":"evt_{id}","type":"payment.finished"}`), header: http.Header{}}
	s.query = o.Get("query").Words()
	for _, header := range o.Get("headers").Entries() {
		s.header.Set(header.Name, header.Word(""))
	}
	return s
}

// Sample returns an invented event, unsigned. Equal ids give the same event.
func (s *Scheme) Sample(id string) (body []byte, header http.Header) {
	header = http.Header{}
	for name := range s.sample.header {
		header.Set(name, strings.ReplaceAll(s.sample.header.Get(name), "{id}", id))
	}
	return []byte(strings.ReplaceAll(s.sample.body, "{id}", id)), header
}

// GuessContentType sets Content-Type from the body of a test request, unless the header is already set.
func (r *Request) GuessContentType() {
	switch {
	case r.Header.Get("Content-Type") != "":
	case json.Valid(bytes.TrimPrefix(r.Body, []byte(byteOrderMark))):
		r.Header.Set("Content-Type", "application/json")
	case bytes.Contains(r.Body, []byte("=")):
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	default:
		r.Header.Set("Content-Type", "application/octet-stream")
	}
}
