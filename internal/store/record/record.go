// Package record writes and reads the rows of one stored event, and checks them for damage.
package record

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"net/http"
	"strconv"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// A Position says where an event is stored.
type Position struct {
	Identity dedupe.Key
	// Seq is the event's row number. Source and Object are the row numbers of its source and payment.
	Seq, Source, Object int64
	// Sequence is its number among its payment's events, and Previous is the Seq of the one before it.
	Sequence, Previous int64
	// IsMessage is set for a payment message, which is stored like an event.
	IsMessage bool
}

// InsertEvent writes the row that lists an event.
func InsertEvent(t *db.Tx, at Position, a *model.Arrival) {
	t.Insert("events").Int("seq", at.Seq).Blob("digest", at.Identity[:]).Int("source", at.Source).
		NullInt("object", db.OrNull(at.Object)).Int("sequence", at.Sequence).Int("previous", at.Previous).
		Text("event_id", a.EventID).Text("type", a.Type).Text("status", a.Status).Int("rank", int64(a.Rank)).
		Int("received_at", a.ReceivedAt.UnixMilli()).Text("key_id", a.KeyID).Text("trace_id", a.TraceID).
		Blob("body_digest", a.BodyDigest[:]).Int("body_bytes", int64(len(a.Body))).Int("happened_at", db.Millis(a.HappenedAt)).
		Int("is_message", db.Bit(at.IsMessage)).Int("unread", UnreadNew*db.Bit(!at.IsMessage))
}

// InsertPayload writes an event's body and headers, with the checksum of all that a delivery says beside the body.
func InsertPayload(t *db.Tx, at Position, a *model.Arrival) {
	e := Event{
		Identity: at.Identity[:], EventID: a.EventID, Type: a.Type, Status: a.Status, KeyID: a.KeyID, TraceID: a.TraceID,
		Sequence: at.Sequence, Rank: int64(a.Rank), ContentType: a.ContentType,
	}
	if at.Sequence != 0 {
		e.Object = a.Object
	}
	if len(a.Header) > 0 {
		header, err := json.Marshal(a.Header)
		t.Fail(err)
		e.header = string(header)
	}
	t.Insert("payloads").Int("event", at.Seq).Text("content_type", a.ContentType).
		Text("header", t.EncodeText(codec.PayloadHeader.At(at.Seq), e.header)).
		Blob("body", t.Encode(codec.PayloadBody.At(at.Seq), a.Body)).Int("checksum", e.computeChecksum())
}

// An Event is an event as it was read from the store. It must not be trusted before [Event.Check].
type Event struct {
	Identity, BodyDigest                          []byte
	Source, ErasedAt, Sequence, Rank              int64
	EventID, Type, Status, Object, KeyID, TraceID string
	ContentType                                   string
	Body                                          []byte

	hasPayload, undecryptable bool
	header                    string
	// checksum is 0 for a row that an older format stored.
	checksum int64
}

// Columns are the columns of "events e LEFT JOIN payloads p" that [Event.Fields] scans.
const Columns = `e.digest, e.body_digest, e.source, e.erased_at, e.sequence, e.rank, e.event_id, e.type, e.status,
	coalesce((SELECT name FROM {objects} WHERE id = e.object), ''), e.key_id, e.trace_id,
	coalesce(p.content_type, ''), p.body, p.event IS NOT NULL, coalesce(p.header, ''), coalesce(p.checksum, 0), e.seq`

// JoinPayloads joins the payloads that [Columns] needs to "events e". If they are not wanted, none is read.
func JoinPayloads(wanted bool) string {
	if wanted {
		return ` LEFT JOIN {payloads} p ON p.event = e.seq`
	}
	// For a join "ON false", SQLite would read the whole table once for each event.
	return ` LEFT JOIN (SELECT * FROM {payloads} LIMIT 0) p ON p.event = e.seq`
}

// Fields returns the variables for [Columns]. Scanning the last of them decodes the payload.
func (e *Event) Fields(q *db.Conn) []any {
	decode := func(value any) error {
		var seq sql.NullInt64
		err := seq.Scan(value)
		body, wholeBody := q.Decode(codec.PayloadBody.At(seq.Int64), e.Body)
		header, wholeHeader := q.Decode(codec.PayloadHeader.At(seq.Int64), []byte(e.header))
		e.Body, e.header, e.undecryptable = body, string(header), !wholeBody || !wholeHeader
		return err
	}
	return []any{
		&e.Identity, &e.BodyDigest, &e.Source, &e.ErasedAt, &e.Sequence, &e.Rank, &e.EventID, &e.Type, &e.Status,
		&e.Object, &e.KeyID, &e.TraceID, &e.ContentType, &e.Body, &e.hasPayload, &e.header, &e.checksum,
		db.ScanFunc(decode),
	}
}

// Read returns the event with that row number. If there is none, it returns the zero Event.
func Read(q *db.Conn, seq int64) (e Event, found bool) {
	found = q.Query(`SELECT `+Columns+` FROM {events} e LEFT JOIN {payloads} p ON p.event = e.seq WHERE e.seq = $1`, seq).
		One(e.Fields(q)...)
	return e, found
}

// Is reports whether the event has that identity. After a restore, a row number may belong to another event.
func (e *Event) Is(identity dedupe.Key) bool { return bytes.Equal(e.Identity, identity[:]) }

// Readable reports whether the body is there, and is the one that was received.
func (e *Event) Readable() bool {
	digest := sha256.Sum256(e.Body)
	return e.ErasedAt == 0 && bytes.Equal(digest[:], e.BodyDigest)
}

// IsPlaceholder reports whether the row only stands in for an event whose own row went missing.
func (e *Event) IsPlaceholder() bool { return bytes.Equal(e.BodyDigest, make([]byte, sha256.Size)) }

// PayloadMissing is the damage of an event that has no payload.
const PayloadMissing = "the payload is missing from the store"

// Check returns the event's headers, and a sentence that says how the event is damaged, or "" if it is whole.
func (e *Event) Check() (header http.Header, damage string) {
	var err error
	if e.header != "" {
		err = json.Unmarshal([]byte(e.header), &header)
	}
	switch {
	case e.ErasedAt != 0:
		return nil, ""
	case e.IsPlaceholder():
		return header, "the event's record is missing from the store"
	case !e.hasPayload:
		return nil, PayloadMissing
	case e.undecryptable:
		return header, "the stored payload cannot be decrypted"
	case !e.Readable():
		return header, "the stored payload does not match its digest"
	case err != nil:
		return nil, "the stored headers cannot be read"
	case e.checksum != 0 && e.checksum != e.computeChecksum():
		return header, "the stored id, type, status, payment or headers do not match their checksum"
	}
	return header, ""
}

func (e *Event) computeChecksum() int64 {
	return Checksum(e.Identity, e.EventID, e.Type, e.Status, e.Object, e.KeyID, e.TraceID,
		strconv.FormatInt(e.Sequence, 10), strconv.FormatInt(e.Rank, 10), e.ContentType, e.header)
}

// Checksum returns the checksum of a digest and some texts. It is never 0, and it is part of the stored format.
func Checksum(digest []byte, texts ...string) int64 {
	framed := append(make([]byte, 0, 256), digest...)
	for _, text := range texts {
		framed = binary.AppendUvarint(framed, uint64(len(text)))
		framed = append(framed, text...)
	}
	return 1<<32 | int64(crc32.ChecksumIEEE(framed))
}

// PrunedBodyCheck is the number that remains of a pruned event's body. It is part of the stored format.
func PrunedBodyCheck(identity, bodyDigest []byte) int64 {
	sum := dedupe.Hash(0, identity, bodyDigest)
	return int64(binary.BigEndian.Uint64(sum[:]))
}
