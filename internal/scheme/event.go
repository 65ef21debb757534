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
)

// An Event is what a verified request says.
//
// Stores keep Identity, Fingerprint and ObjectKey for ever. Changing how they
// are computed makes old events new again, unless FormerIdentities has the old value.
type Event struct {
	// ID is the provider's name for the event, for people to read.
	ID string
	// Identity is equal for all attempts at one event.
	Identity [sha256.Size]byte
	// FormerIdentities are the other identities under which a store may already
	// hold this event. One of them can also belong to a different event, which
	// [Event.Compare] tells.
	FormerIdentities [][sha256.Size]byte
	// OwnID is set if Identity is the provider's own event id. A duplicate is then
	// the same event, whatever else differs.
	OwnID bool
	// Fingerprint is equal for all copies of one attempt.
	Fingerprint [sha256.Size]byte
	// Signed is the fingerprint before any unsigned topic has joined it.
	Signed [sha256.Size]byte
	// SignedAt is the send time, if the fingerprint covers one.
	SignedAt time.Time
	// DeliveryID is the unsigned name of this attempt, where the scheme has one.
	DeliveryID string
	BodyDigest [sha256.Size]byte

	Type string
	// Object is empty if the event concerns none. ObjectKey includes its kind.
	Object     string
	ObjectKind string
	ObjectKey  [sha256.Size]byte
	Status     string
	// Rank is 0 for a status that is never stale.
	Rank  int
	Final bool

	ContentType string
	// Header holds the provider's headers that are passed on.
	Header http.Header

	origin origin
}

// Event names the event in a request that verified. It cannot fail: a body
// that cannot be read is known by its digest.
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
	e.Signed = e.Fingerprint
	e.origin = p.origin()
	if s.unsigned.topic.set() {
		e.Fingerprint = sha256.Sum256(append(e.Fingerprint[:], e.origin.topic...))
	}
	p.identify(&e)

	// Which field holds the id does not count: a refund names its payment in
	// another one than the payment does.
	key := make([]byte, 0, 128)
	if id, ok := p.name(s.fields.objectID, func(_ string, values []value) { key = appendValues(key, "", values, false) }); ok {
		e.Object, e.ObjectKind = id, p.objectKind()
		e.ObjectKey = sha256.Sum256(appendFramed(key, e.ObjectKind))
	}
	e.Status, _ = p.name(s.fields.status, nil)
	e.Rank, e.Final = s.fields.statuses.rank(e.Status)

	for _, name := range s.forward {
		if value := name.first(r.Header); value != "" {
			if e.Header == nil {
				e.Header = http.Header{}
			}
			e.Header.Set(name.keys[0], value)
		}
	}
	return e
}

func (p *Proof) fingerprint(bodyDigest [sha256.Size]byte) (sum [sha256.Size]byte) {
	s := p.verifier.scheme
	h := sha256.New()
	if s.rewrite != nil && s.rewrite.Signed != nil {
		// A batch is the set of its items, however they are arranged.
		_, _ = h.Write(p.document)
	} else {
		sc := newScratch()
		frame, _ := s.frame(sc, &p.request, p.Timestamp) // It did not fail for the signature.
		s.signed.around(frame, p.form).writeTo(h)
		sc.release()
	}
	h.Sum(sum[:0])
	if !s.signed.hasBody {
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
	name, _ := p.name(fields.objectKind, nil)
	return name
}

func (p *Proof) eventType() string {
	s := p.verifier.scheme
	if s.fields.eventType == nil {
		return s.unsigned.eventType.first(p.request.Header)
	}
	name, _ := p.name(s.fields.eventType, nil)
	return name
}

// contentType keeps a sender from choosing the app's parser for a body whose
// signature depends on how we parsed it.
func (p *Proof) contentType() string {
	sent, parsed := p.request.Header.Get("Content-Type"), p.parsedAs
	if parsed == "" {
		return sent
	}
	mediaType, params, _ := mime.ParseMediaType(sent)
	if charset := params["charset"]; mediaType == parsed && (charset == "" || strings.EqualFold(charset, "utf-8")) {
		return sent
	}
	return parsed
}

// name returns the joint value of a list of fields, for people to read, or
// false if a required one cannot be used. It passes each field that holds
// something to frame, if that is not nil.
func (p *Proof) name(fields []field, frame func(at string, values []value)) (shown string, ok bool) {
	for _, f := range fields {
		if f.when != nil && !p.meets(f.when) {
			continue
		}
		found := p.lookup(f)
		if found.unreadable || !f.optional && !found.usable() {
			return "", false
		}
		if !slices.ContainsFunc(found.values, func(v value) bool { return !v.absent() && v.text != "" }) {
			continue
		}
		if frame != nil {
			frame(f.paths[0].text, found.values)
		}
		separator := ":"
		for i, v := range found.values {
			// True and false alone cannot tell events or payments apart.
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

// maxShown ends the name of a long batch. Its identity has every item.
const maxShown = 1024

// appendValues frames a field without ambiguity. If typed, 1 and "1" differ.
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

// shown returns a short digest in place of an object or a list, also of one
// inside a string. A name goes to the log, and a body's content must not.
func (v value) shown() string {
	if v.kind != '{' && v.kind != '[' && !holdsJSON(v.text) {
		return v.text
	}
	digest := sha256.Sum256([]byte(v.text))
	return hex.EncodeToString(digest[:8])
}

// holdsJSON takes a string with or without its quotes.
func holdsJSON(text string) bool {
	text = strings.TrimPrefix(text, `"`)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && strings.Contains(text, `"`)
}

func appendFramed(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}
