package scheme

import (
	"cmp"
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
// are computed makes old events new again.
type Event struct {
	// ID is the provider's name for the event, for people to read.
	ID string
	// Identity is equal for all attempts at one event.
	Identity [sha256.Size]byte
	// Fingerprint is equal for all copies of one attempt.
	Fingerprint [sha256.Size]byte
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
	e.ID, e.Identity = p.identity(&e)

	if id, ok := p.name(s.fields.objectID); ok {
		kind, _ := p.name(s.fields.objectKind)
		e.Object, e.ObjectKind = id.shown, kind.shown
		e.ObjectKey = sha256.Sum256(appendFramed(appendFramed(nil, kind.shown), string(id.untyped)))
	}
	status, _ := p.name(s.fields.status)
	e.Status = status.shown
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
		p.signed.writeTo(h)
	}
	h.Sum(sum[:0])
	if !s.signed.hasBody {
		sum = sha256.Sum256(append(sum[:], bodyDigest[:]...))
	}
	if s.unsigned.fingerprint.set() {
		sum = sha256.Sum256(append(sum[:], s.unsigned.fingerprint.first(p.request.Header)...))
	}
	return sum
}

func (p *Proof) identity(e *Event) (string, [sha256.Size]byte) {
	s := p.verifier.scheme
	if id, ok := p.name(s.fields.eventID); ok {
		return id.shown, sha256.Sum256(append([]byte("fields"), id.typed...))
	}
	digest := e.BodyDigest
	if s.rewrite != nil {
		// The body's own bytes are not signed, so a stranger could vary them.
		digest = sha256.Sum256(p.document)
	}
	// The digest keeps an unsigned id from claiming another body's identity.
	return cmp.Or(e.DeliveryID, "sha256:"+hex.EncodeToString(digest[:])),
		sha256.Sum256(appendFramed(append([]byte("digest"), digest[:]...), e.DeliveryID))
}

func (p *Proof) eventType() string {
	s := p.verifier.scheme
	if s.fields.eventType == nil {
		return s.unsigned.eventType.first(p.request.Header)
	}
	name, _ := p.name(s.fields.eventType)
	return name.shown
}

// contentType keeps a sender from choosing the app's parser for a body whose
// signature depends on how we parsed it.
func (p *Proof) contentType() string {
	sent, parsed := p.request.Header.Get("Content-Type"), p.rewritten.ContentType
	if parsed == "" {
		return sent
	}
	mediaType, params, _ := mime.ParseMediaType(sent)
	if charset := params["charset"]; mediaType == parsed && (charset == "" || strings.EqualFold(charset, "utf-8")) {
		return sent
	}
	return parsed
}

// A name is the joint value of a list of fields.
type name struct {
	shown string
	// Both are framed without ambiguity. In typed, 1 and "1" differ.
	typed, untyped []byte
}

// name returns false if a required field cannot be used.
func (p *Proof) name(fields []field) (n name, ok bool) {
	var shown []string
	for _, f := range fields {
		found, at := p.lookup(f)
		if found.unreadable || !f.optional && !found.usable() {
			return name{}, false
		}
		if !slices.ContainsFunc(found.values, func(v value) bool { return !v.absent() && v.text != "" }) {
			continue
		}
		n.untyped = binary.AppendUvarint(appendFramed(n.untyped, at), uint64(len(found.values)))
		n.typed = binary.AppendUvarint(appendFramed(n.typed, at), uint64(len(found.values)))
		var texts []string
		for _, v := range found.values {
			n.untyped = appendFramed(n.untyped, v.text)
			n.typed = appendFramed(append(n.typed, byte(v.kind)), v.text)
			// True and false alone cannot tell events apart.
			ok = ok || v.kind != 't' && v.kind != 'f'
			texts = append(texts, v.shown())
		}
		shown = append(shown, strings.Join(slices.Compact(texts), ","))
	}
	n.shown = strings.Join(shown, ":")
	return n, ok
}

func (v value) shown() string {
	if v.kind != '{' && v.kind != '[' {
		return v.text
	}
	digest := sha256.Sum256([]byte(v.text))
	return hex.EncodeToString(digest[:8])
}

func appendFramed(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// lookup returns what the first of a field's paths that holds anything holds,
// and which path that is.
func (p *Proof) lookup(f field) (found finding, at string) {
	for _, path := range f.paths {
		candidate := p.find(path)
		if candidate.unreadable || candidate.usable() {
			return candidate, path.text
		}
		if len(found.values) == 0 {
			found, at = candidate, path.text
		}
	}
	return found, at
}

// mentions reports whether a request has a field at all, even an empty one.
func (p *Proof) mentions(f field) bool {
	found, _ := p.lookup(f)
	return found.unreadable || slices.ContainsFunc(found.values, func(v value) bool { return !v.absent() })
}

func (p *Proof) find(at path) finding {
	v := p.verifier
	if !at.header.set() {
		if p.found == nil {
			p.found = v.reader.read(p.document)
		}
		return p.found[v.reader.slots[at.text]]
	}
	if v.scheme.headerList.header.set() && !v.scheme.signed.usesHeader(at.header) {
		listed, _ := v.scheme.listedNames(&p.request)
		if !slices.ContainsFunc(strings.Fields(listed), func(name string) bool { return strings.EqualFold(name, at.header.shown) }) {
			return finding{}
		}
	}
	text, err := signedHeader(&p.request, at.header)
	if err != nil {
		return finding{}
	}
	return finding{values: []value{{kind: '"', text: text}}}
}
