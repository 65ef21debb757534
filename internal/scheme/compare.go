package scheme

import (
	"crypto/sha256"
	"slices"
)

const (
	// maxDiffers bounds the names in a comparison.
	maxDiffers = 20
	// wholeBody is the name of a difference that no field accounts for.
	wholeBody = "body"
)

// A Comparison says how an earlier body relates to an event.
type Comparison struct {
	// Identity is the one that the earlier body would have today, had it come with
	// the event's headers.
	Identity [sha256.Size]byte
	// Differs holds the sorted paths of at most 20 signed fields that differ, apart
	// from those that vary. It is "body" alone if the fields cannot be read. It is
	// empty for the same event. The names are printable, and at most 100 bytes long.
	Differs []string
}

// Compare compares the event with the stored body of an earlier event of the
// same source. That body is not verified again. Key order, white space and
// escapes do not count, and numbers are compared as text.
//
// Compare parses both bodies, so it is for duplicates only. It is safe for
// concurrent use, for as long as the request's body is not changed.
func (e *Event) Compare(other []byte) Comparison {
	ours := e.origin.summarise(e.origin.document)
	documents := e.origin.signedDocuments(other)
	if documents == nil {
		return Comparison{Identity: e.identityOf(other, other), Differs: []string{wholeBody}}
	}
	// Only its signature could tell in which spelling the earlier body was signed.
	// The nearest one is taken, since a provider keeps to one spelling.
	var nearest Comparison
	for i, document := range documents {
		c := Comparison{Identity: e.identityOf(other, document), Differs: ours.differences(e.origin.summarise(document))}
		if i == 0 || c.distance(e) < nearest.distance(e) {
			nearest = c
		}
	}
	return nearest
}

// Content returns a digest of the signed content, apart from what varies. It is
// equal for two events exactly when [Event.Compare] finds no difference. It
// parses the body, so it is for duplicates only.
func (e *Event) Content() [sha256.Size]byte { return e.origin.summarise(e.origin.document).digest }

// Reread returns the event of a stored body, as the scheme reads it today. Only
// its Identity, Compare and Content are of use. Identified is unset if the body
// alone does not settle the identity, and Identity is then of no use either.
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

// distance counts another identity as more than any number of differences.
func (c Comparison) distance(e *Event) int {
	if c.Identity != e.Identity {
		return maxDiffers + 1 + len(c.Differs)
	}
	return len(c.Differs)
}

// identityOf returns the identity of a body that is signed as document.
func (e *Event) identityOf(body, document []byte) [sha256.Size]byte {
	v := e.origin.verifier
	if v == nil {
		return sha256.Sum256(body)
	}
	p := Proof{verifier: v, document: document, keptHeaders: e.origin.headers}
	_, identity := p.identity(v.scheme.fields.eventID, e, sha256.Sum256(body))
	return identity
}

// signedDocuments returns each text that may be the signed content of a body, or
// nil if the scheme cannot have signed it.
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
