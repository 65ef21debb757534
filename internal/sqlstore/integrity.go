package sqlstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"strconv"

	"github.com/postern/postern/internal/model"
)

// A storedEvent is an event as it was read from the store, before it is believed.
type storedEvent struct {
	identity, bodyDigest []byte
	source, erasedAt     int64
	labels

	// hasPayload is unset if the payload's row is missing. Sum is the row's
	// checksum, or 0 if it has none.
	hasPayload          bool
	contentType, header string
	body                []byte
	sum                 int64
}

// labels are what a delivery says of its event.
type labels struct {
	eventID, eventType, status, object, keyID, traceID string
	sequence, rank                                     int64
}

// labels leaves out the object of an event that has no number in one.
func labelsOf(a *model.Arrival, sequence int64) labels {
	l := labels{
		eventID: a.EventID, eventType: a.Type, status: a.Status, keyID: a.KeyID, traceID: a.TraceID,
		sequence: sequence, rank: int64(a.Rank),
	}
	if sequence != 0 {
		l.object = a.Object
	}
	return l
}

// checksum covers what a delivery says beside its body. It is part of the stored format.
func (l labels) checksum(identity []byte, contentType, header string) int64 {
	return checksumOf(identity, l.eventID, l.eventType, l.status, l.object, l.keyID, l.traceID,
		strconv.FormatInt(l.sequence, 10), strconv.FormatInt(l.rank, 10), contentType, header)
}

// storedColumns are those of "events e LEFT JOIN payloads p" that cells takes.
const storedColumns = `e.digest, e.body_digest, e.source, e.erased_at, e.event_id, e.type, e.status,
	coalesce((SELECT name FROM objects WHERE id = e.object), ''), e.key_id, e.trace_id, e.sequence, e.rank,
	p.event IS NOT NULL, coalesce(p.content_type, ''), coalesce(p.header, ''), p.body, coalesce(p.checksum, 0)`

func (e *storedEvent) cells() []any {
	return []any{
		&e.identity, &e.bodyDigest, &e.source, &e.erasedAt, &e.eventID, &e.eventType, &e.status,
		&e.object, &e.keyID, &e.traceID, &e.sequence, &e.rank,
		&e.hasPayload, &e.contentType, &e.header, &e.body, &e.sum,
	}
}

// readStored returns nil if no event has that seq.
func readStored(ctx context.Context, q querier, seq int64) (*storedEvent, error) {
	found, err := collect(ctx, q, func(rows *sql.Rows) (*storedEvent, error) {
		e := new(storedEvent)
		return e, rows.Scan(e.cells()...)
	}, `SELECT `+storedColumns+` FROM events e LEFT JOIN payloads p ON p.event = e.seq WHERE e.seq = ?`, seq)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// checksumOf is never 0, and it is part of the stored format.
func checksumOf(identity []byte, texts ...string) int64 {
	framed := append(make([]byte, 0, 256), identity...)
	for _, text := range texts {
		framed = append(binary.AppendUvarint(framed, uint64(len(text))), text...)
	}
	return 1<<32 | int64(crc32.ChecksumIEEE(framed))
}

// These say how an event is damaged.
const (
	recordMissing  = "the event's record is missing from the store"
	payloadMissing = "the payload is missing from the store"
	payloadBroken  = model.PayloadUnreadable
	bodyChanged    = "the stored payload does not match its digest"
	headerBroken   = "the stored headers cannot be read"
	factsChanged   = "the stored id, type, status, payment or headers do not match their checksum"
)

// check returns the event's headers, and how it is damaged, or "" if it is whole.
func (e *storedEvent) check() (header http.Header, damage string) {
	header, err := decodeHeader(e.header)
	bodyDigest := sha256.Sum256(e.body)
	switch {
	case e.erasedAt != 0:
		return nil, ""
	case e.isPlaceholder():
		return header, recordMissing
	case !e.hasPayload:
		return nil, payloadMissing
	case !bytes.Equal(bodyDigest[:], e.bodyDigest):
		return header, bodyChanged
	case err != nil:
		return nil, headerBroken
	case e.sum != 0 && e.sum != e.checksum(e.identity, e.contentType, e.header):
		return header, factsChanged
	}
	return header, ""
}

// readable reports whether the body is there, and is the one that was received.
func (e *storedEvent) readable() bool {
	bodyDigest := sha256.Sum256(e.body)
	return e.erasedAt == 0 && bytes.Equal(bodyDigest[:], e.bodyDigest)
}

func (e *storedEvent) isPlaceholder() bool {
	return bytes.Equal(e.bodyDigest, make([]byte, sha256.Size))
}

// addPlaceholder stands in for a queued event whose record is missing, so that
// its delivery can become a dead letter that is listed and handled like any other.
func (t *tx) addPlaceholder(row queueRow) error {
	var sourceID int64
	var salt []byte
	if _, err := t.row([]any{&sourceID, &salt}, `
		SELECT s.id, s.salt FROM destinations d JOIN sources s ON s.id = d.source WHERE d.id = ?`, int64(row.destination)); err != nil {
		return err
	}
	identity := salted(identityMark, salt, binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(row.event)), uint64(t.now)))
	t.mark(identity, identityMark, row.event)
	t.insertEvent(row, identity, sourceID, &model.Arrival{ReceivedAt: fromMillis(t.now)}, 0, 0)
	return nil
}
