package ledger

import (
	"encoding/json"
	"strings"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/record"
)

// This file holds what the ledger's writer and its readers must agree on. The migrations explain the tables.

// The kinds of row in the table entries.
const (
	EntryReport   = "report"
	EntryMessage  = "message"
	EntryAccepted = "accepted"
	// The data of EntryLookup is a [model.LookupNote].
	EntryLookup = "lookup"
)

// A SentMessage is the data of an entry of kind [EntryMessage]. It outlives the message itself.
type SentMessage struct {
	Type    string       `json:"type"`
	Version int64        `json:"version"`
	Review  string       `json:"review,omitempty"`
	Credit  *inbox.Money `json:"credit,omitempty"`
	// Destinations holds the names that they had at the time.
	Destinations []string `json:"destinations"`
	// Filtered names the destinations whose where has left the message out.
	Filtered []string `json:"filtered,omitempty"`
}

// TransactionTerm returns the form in which a transaction hash is indexed.
func TransactionTerm(hash string) string { return strings.TrimPrefix(strings.ToLower(hash), "0x") }

func checksum(text string) int64 { return record.Checksum(nil, text) }

// DecodeRecord reads the columns kind, name, record and checksum of a payment. It reports whether they are whole.
func DecodeRecord(kind, name, text string, sum int64) (r payment.Record, whole bool) {
	whole = checksum(text) == sum && json.Unmarshal([]byte(text), &r) == nil
	r.Kind, r.ID = payment.Kind(kind), name
	return r, whole
}

// DecodeLookup reads the columns data and checksum of an entry of kind [EntryLookup]. It reports whether they are whole.
func DecodeLookup(text string, sum int64) (n model.LookupNote, whole bool) {
	whole = checksum(text) == sum && json.Unmarshal([]byte(text), &n) == nil
	return n, whole
}

// DecodeReport reads the columns data and checksum of an entry of kind [EntryReport]. It reports whether they are whole.
func DecodeReport(text string, sum int64) (r payment.Report, whole bool) {
	whole = checksum(text) == sum && json.Unmarshal([]byte(text), &r) == nil
	return r, whole
}
