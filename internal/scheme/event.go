package scheme

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/scheme/money"
)

// An Event is what a verified request reports.
//
// Stores keep Identity, Fingerprint and ObjectKey for ever. If the way to compute them changes, old events look new
// again, unless FormerIdentities has the old value.
type Event struct {
	// ID is the provider's id for the event, for people to read.
	ID string
	// Identity is the dedupe key. It is the same in every callback for one event.
	Identity [sha256.Size]byte
	// FormerIdentities are other identities under which a store may already hold this event. A former identity can also
	// belong to a different event; use [Event.Compare] to find out.
	FormerIdentities [][sha256.Size]byte
	// OwnID is set if Identity is the provider's own event id. A duplicate is then always the same event.
	OwnID bool
	// Fingerprint is the same for a request and all its replays.
	Fingerprint [sha256.Size]byte
	// SignedDigest is the fingerprint without the unsigned topic header.
	SignedDigest [sha256.Size]byte
	// SignedAt is the send time, if the fingerprint covers one.
	SignedAt time.Time
	// DeliveryID is the provider's id for this callback, from an unsigned header. Most schemes have none.
	DeliveryID string
	BodyDigest [sha256.Size]byte

	Type string
	// Object is the payment's id, or empty if there is none. ObjectKey is a digest of the id and its kind.
	Object     string
	ObjectKind string
	ObjectKey  [sha256.Size]byte
	Status     string
	// Rank is 0 for a status that is never stale.
	Rank  int
	Final bool
	// HappenedAt is the provider's signed time of the event itself, and not of this attempt. Most schemes have none.
	HappenedAt time.Time

	ContentType string
	// Header holds the provider's headers that are forwarded to destinations, and the [TargetHeader].
	Header http.Header
	// TargetTooLong is set if Header lacks the target only because of its length. A part of it could name another order.
	TargetTooLong bool

	origin origin
}

// Event returns the event in a verified request. It cannot fail: an unreadable body is identified by its digest.
func (p *Proof) Event() Event {
	s, r := p.verifier.scheme, &p.request
	e := Event{
		BodyDigest:  sha256.Sum256(r.Body),
		DeliveryID:  s.unsigned.identity.first(r.Header),
		Type:        p.eventType(),
		ContentType: p.contentType(),
	}
	if s.signsTimestamp() {
		e.SignedAt = p.SentAt
	}
	e.Fingerprint = p.fingerprint(e.BodyDigest)
	e.SignedDigest = e.Fingerprint
	e.origin = p.origin()
	if s.unsigned.topic.set() {
		e.Fingerprint = sha256.Sum256(append(e.Fingerprint[:], e.origin.topic...))
	}
	p.identify(&e)

	// The key leaves out the field's path, because a refund and its payment hold the same id in different fields.
	key := make([]byte, 0, 128)
	addToKey := func(_ string, values []value) { key = appendValues(key, "", values, false) }
	if id, ok := p.joinFields(s.fields.objectID, addToKey); ok {
		e.Object, e.ObjectKind = id, p.objectKind()
		e.ObjectKey = sha256.Sum256(appendFramed(key, e.ObjectKind))
	}
	e.Status, _ = p.joinFields(s.fields.status, nil)
	e.Rank, e.Final = s.fields.statuses.rank(e.Status)
	// A preset's time orders the events of the preset's objects. It says nothing about a source's own objects.
	if s.fields.eventTime != nil && (!s.fields.ownObjects || s.fields.ownTime) {
		text, _ := p.joinFields(s.fields.eventTime, nil)
		e.HappenedAt = money.ParseTime(text)
	}

	for _, name := range s.forward {
		e.forward(name.keys[0], name.first(r.Header))
	}
	target := p.target()
	e.TargetTooLong = len(target) > maxTarget
	if !e.TargetTooLong {
		e.forward(TargetHeader, target)
	}
	return e
}

func (e *Event) forward(key, value string) {
	if value == "" {
		return
	}
	if e.Header == nil {
		e.Header = http.Header{}
	}
	e.Header.Set(key, value)
}

func (p *Proof) fingerprint(bodyDigest [sha256.Size]byte) (sum [sha256.Size]byte) {
	s := p.verifier.scheme
	h := sha256.New()
	if s.signsItems() {
		// The document lists a batch's items in a fixed order, so a reordered batch has the same fingerprint.
		_, _ = h.Write(p.document)
	} else {
		sc := newScratch()
		frame, _ := s.frame(sc, &p.request, p.Timestamp) // The same call succeeded during verification.
		frame.withBody(p.form).writeTo(h)
		sc.release()
	}
	h.Sum(sum[:0])
	if !s.coversBody() {
		sum = sha256.Sum256(append(sum[:], bodyDigest[:]...))
	}
	return sum
}

func (p *Proof) objectKind() string {
	fields := &p.verifier.scheme.fields
	for _, k := range fields.kinds {
		if p.holds(k.has) {
			return k.name
		}
	}
	name, _ := p.joinFields(fields.objectKind, nil)
	return name
}

func (p *Proof) eventType() string {
	s := p.verifier.scheme
	if s.fields.eventType == nil {
		return s.unsigned.eventType.first(p.request.Header)
	}
	name, _ := p.joinFields(s.fields.eventType, nil)
	return name
}

// contentType returns the Content-Type to deliver. If the signature depends on how we parsed the body, the app must
// parse the body in the same way, so the sender may not choose another type.
func (p *Proof) contentType() string {
	sent, parsed := p.request.Header.Get("Content-Type"), p.parsedAs
	if parsed == "" {
		return sent
	}
	mediaType, params, _ := mime.ParseMediaType(sent)
	charset := params["charset"]
	if mediaType == parsed && (charset == "" || strings.EqualFold(charset, "utf-8")) {
		return sent
	}
	return parsed
}

// joinFields joins the values of the fields into text for people to read. It returns false if a required field is
// not usable. If frame is not nil, it calls it for each field that has a value.
func (p *Proof) joinFields(fields []field, frame func(at string, values []value)) (shown string, ok bool) {
	for _, f := range fields {
		if f.when != nil && !p.meets(f.when) {
			continue
		}
		found := p.lookup(f)
		if found.unreadable || !f.optional && !found.usable() {
			return "", false
		}
		if !slices.ContainsFunc(found.values, func(v value) bool { return !v.empty() }) {
			continue
		}
		if frame != nil {
			frame(f.paths[0].text, found.values)
		}
		separator := ":"
		for i, v := range found.values {
			// Booleans alone are not enough to identify an event or a payment.
			ok = ok || frame == nil || v.kind != 't' && v.kind != 'f'
			if shown == "" {
				shown = v.shown()
			} else if len(shown) < maxShown && (i == 0 || v != found.values[i-1]) {
				shown += separator + v.shown()
			}
			separator = ","
		}
	}
	if !ok {
		return "", false
	}
	return shown, true
}

// maxShown limits the length of a large batch's ID. The identity still covers every item.
const maxShown = 1024

// appendValues encodes a field with length prefixes, so that no two fields encode alike. If typed, 1 and "1" differ.
func appendValues(b []byte, at string, values []value, typed bool) []byte {
	b = binary.AppendUvarint(appendFramed(b, at), uint64(len(values)))
	for _, v := range values {
		if typed {
			b = append(b, byte(v.kind))
		}
		b = appendFramed(b, v.text)
	}
	return b
}

// shown returns the value's text, or a short digest if the value is an object, a list or a string that holds one. The
// result is logged, and a body's content must never be logged.
func (v value) shown() string {
	if v.kind != '{' && v.kind != '[' && !holdsJSON(v.text) {
		return v.text
	}
	digest := sha256.Sum256([]byte(v.text))
	return hex.EncodeToString(digest[:8])
}

// holdsJSON reports whether text looks like a JSON object or list. The text may still have its outer quotes.
func holdsJSON(text string) bool {
	text = strings.TrimPrefix(text, `"`)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && strings.Contains(text, `"`)
}

func appendFramed(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}
