package scheme

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"

	"github.com/postern/postern/internal/yamlread"
)

// readIdentity reads own_event_id. Only a scheme can set it; a source cannot.
func (s *Scheme) readIdentity(o yamlread.Object) {
	own := o.Get("own_event_id")
	s.fields.ownID = own.Bool()
	if s.fields.ownID && s.fields.eventID == nil {
		own.Errorf("needs event_id, to say where the provider's id is")
	}
}

// An origin holds the parts of a request that Compare needs after the request has been answered. It is never changed.
type origin struct {
	verifier *Verifier
	// document is the signed content.
	document []byte
	// headers are the headers that event_id reads.
	headers []keptHeader
	topic   string
}

// A keptHeader is the request's value for one "header:" or "query:" path.
type keptHeader struct {
	path string
	finding
}

func (p *Proof) origin() origin {
	s := p.verifier.scheme
	o := origin{verifier: p.verifier, document: p.document, topic: s.unsigned.topic.first(p.request.Header)}
	keep := func(f field) {
		for _, at := range f.paths {
			if !at.inBody() {
				o.headers = append(o.headers, keptHeader{at.text, p.find(at)})
			}
		}
	}
	for _, f := range s.fields.eventID {
		keep(f)
		if f.when != nil {
			keep(f.when.field)
		}
	}
	return o
}

// HasUnsignedID reports whether an unsigned header is part of the event's identity.
func (e *Event) HasUnsignedID() bool { return e.DeliveryID != "" && e.ID == e.DeliveryID }

// HasIDFromHeaders reports whether the event's identity depends on any header.
func (e *Event) HasIDFromHeaders() bool { return len(e.origin.headers) > 0 || e.HasUnsignedID() }

// identify sets the event's ID, its identity and its former identities.
func (p *Proof) identify(e *Event) {
	fields := &p.verifier.scheme.fields
	p.keptHeaders = e.origin.headers
	id, identity := p.identity(fields.eventID, e, e.BodyDigest)
	e.ID, e.Identity = id, identity
	e.OwnID = fields.ownID && id != ""
	if id == "" {
		digest := p.contentDigest(e.BodyDigest)
		e.ID = cmp.Or(e.DeliveryID, "sha256:"+hex.EncodeToString(digest[:]))
	}

	for _, former := range fields.formerEventIDs {
		p.addFormerIdentity(former, e)
	}
	if !p.flawed {
		return
	}
	// An earlier version parsed strictly, so a store may hold this event under the identity of an unreadable body.
	strict := *p
	strict.found = p.verifier.reader.unreadable()
	strict.addFormerIdentity(fields.eventID, e)
	for _, former := range fields.formerEventIDs {
		strict.addFormerIdentity(former, e)
	}
}

func (p *Proof) addFormerIdentity(eventID []field, e *Event) {
	_, identity := p.identity(eventID, e, e.BodyDigest)
	if identity != e.Identity && !slices.Contains(e.FormerIdentities, identity) {
		e.FormerIdentities = append(e.FormerIdentities, identity)
	}
}

// identity computes an ID and an identity from the eventID fields of p's document and from e's unsigned headers. If the
// fields are not usable, the ID is empty and the identity comes from the digest.
func (p *Proof) identity(eventID []field, e *Event, bodyDigest [sha256.Size]byte) (string, [sha256.Size]byte) {
	key := append(make([]byte, 0, 128), "fields"...)
	id, ok := p.joinFields(eventID, func(at string, values []value) { key = appendValues(key, at, values, true) })
	if !ok {
		// The digest is included so that a forged, unsigned id cannot take the identity of another body.
		digest := p.contentDigest(bodyDigest)
		key = append(key[:0], "digest"...)
		key = appendFramed(append(key, digest[:]...), e.DeliveryID)
	}
	identity := sha256.Sum256(key)
	if p.verifier.scheme.unsigned.topic.set() {
		identity = sha256.Sum256(append(identity[:], e.origin.topic...))
	}
	return id, identity
}

// contentDigest returns the digest that identifies an event without an id.
func (p *Proof) contentDigest(bodyDigest [sha256.Size]byte) [sha256.Size]byte {
	if p.verifier.scheme.rewrite != nil {
		// The body's exact bytes are not signed, so an attacker could change them to make a replay look new.
		return sha256.Sum256(p.document)
	}
	return bodyDigest
}

// ClaimedID returns the event id in a request's headers, or "". The id is not verified, so use it only for logging.
func (s *Scheme) ClaimedID(header http.Header) string {
	for _, f := range s.fields.eventID {
		if name := f.paths[0].header; name.set() {
			return name.first(header)
		}
	}
	return s.unsigned.identity.first(header)
}
