package scheme

import (
	"crypto/sha256"
	"slices"
)

const (
	// maxDiffers is the most field names that a Comparison lists.
	maxDiffers = 20
	// wholeBody is the name reported for a difference that is not in a known field.
	wholeBody = "body"
)

// A Comparison is the result of comparing an event with an earlier body.
type Comparison struct {
	// Identity is the identity that the earlier body would get today, with the event's headers.
	Identity [sha256.Size]byte
	// Differs holds the sorted paths of at most 20 signed fields that differ. Fields listed in varies are ignored.
	// Differs is empty for the same event, and is ["body"] if the fields cannot be read. Each path is printable and at
	// most 100 bytes long.
	Differs []string
}

// Compare compares the event with the stored body of an earlier event of the same source. That body is not verified
// again. Key order, white space and escapes do not count, and numbers are compared as text.
//
// Compare parses both bodies, so call it only for duplicates. Concurrent calls are safe while the body is unchanged.
func (e *Event) Compare(other []byte) Comparison {
	ours := e.origin.summarise(e.origin.document)
	documents := e.origin.signedDocuments(other)
	if documents == nil {
		return Comparison{Identity: e.identityOf(other, other), Differs: []string{wholeBody}}
	}
	// A rewritten body has several possible signed forms, and only the earlier signature could tell which was used. A
	// provider always uses the same form, so take the one that is nearest to this event.
	var nearest Comparison
	for i, document := range documents {
		differs := ours.differences(e.origin.summarise(document))
		c := Comparison{Identity: e.identityOf(other, document), Differs: differs}
		if i == 0 || c.distance(e) < nearest.distance(e) {
			nearest = c
		}
	}
	return nearest
}

// ContentDigest returns a digest of the signed content, without the fields listed in varies. Two events have the same digest
// exactly when [Event.Compare] finds no difference. Content parses the body, so call it only for duplicates.
func (e *Event) ContentDigest() [sha256.Size]byte {
	return e.origin.summarise(e.origin.document).digest
}

// Reread parses a stored body with today's scheme. Only Identity, Compare and Content may be used on the result. If the
// identity depends on more than the body, identified is false and Identity must not be used either.
func (v *Verifier) Reread(body []byte) (e *Event, identified bool) {
	e = &Event{origin: origin{verifier: v, document: body}}
	documents := e.origin.signedDocuments(body)
	if documents == nil {
		return e, false
	}
	e.origin.document = documents[0]
	e.Identity = e.identityOf(body, documents[0])
	for _, spelling := range documents[1:] {
		if e.identityOf(body, spelling) != e.Identity {
			return e, false
		}
	}
	s, p := v.scheme, Proof{verifier: v, document: documents[0]}
	if s.unsigned.topic.set() || len(p.origin().headers) > 0 {
		return e, false
	}
	id, _ := p.identity(s.fields.eventID, e, sha256.Sum256(body))
	return e, id != "" || !s.unsigned.identity.set()
}

// distance orders comparisons, nearest first. A different identity counts for more than any number of differences.
func (c Comparison) distance(e *Event) int {
	if c.Identity != e.Identity {
		return maxDiffers + 1 + len(c.Differs)
	}
	return len(c.Differs)
}

// identityOf returns the identity of a body whose signed content is document.
func (e *Event) identityOf(body, document []byte) [sha256.Size]byte {
	v := e.origin.verifier
	if v == nil {
		return sha256.Sum256(body)
	}
	p := Proof{verifier: v, document: document, keptHeaders: e.origin.headers}
	_, identity := p.identity(v.scheme.fields.eventID, e, sha256.Sum256(body))
	return identity
}

// signedDocuments returns every possible signed form of a body, or nil if the scheme cannot have signed the body.
func (o *origin) signedDocuments(body []byte) [][]byte {
	if o.verifier == nil || o.verifier.scheme.rewrite == nil {
		return [][]byte{body}
	}
	s := o.verifier.scheme
	result, err := s.rewrite.Apply(body, s.signatureField)
	switch {
	case err != nil:
		return nil
	case result.Fields != nil:
		return [][]byte{result.Fields}
	default:
		return result.Items[0].Forms
	}
}

func (o *origin) summarise(document []byte) *summary {
	if o.verifier == nil {
		return summarise(document, nil)
	}
	return summarise(document, o.verifier.scheme.fields.varies)
}

// differences names the fields that differ between two documents.
func (s *summary) differences(other *summary) []string {
	if s.digest == other.digest {
		return nil
	}
	if s.byPath == nil || other.byPath == nil {
		return []string{wholeBody}
	}
	var names []string
	for name, sum := range s.byPath {
		if other.byPath[name] != sum {
			names = append(names, printableName(name))
		}
	}
	for name := range other.byPath {
		if _, shared := s.byPath[name]; !shared {
			names = append(names, printableName(name))
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return slices.Clone(names[:min(len(names), maxDiffers)])
}
