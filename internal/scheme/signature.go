package scheme

import (
	"slices"
	"strings"
	"sync"

	"github.com/postern/postern/internal/scheme/rewrite"
)

// maxSignatures limits the work that one request can cause. Svix sends the most: about ten during a key rotation.
const maxSignatures = 16

// A signature is one well-formed signature from a request.
type signature struct {
	method *method
	text   string
	bytes  []byte
	// kid is the key id in a JWS. kidKnown is set once a matching key has been found.
	kid      string
	kidKnown bool
}

// An item is a part of a request that needs a correct signature over one of its forms. Usually it is the whole body.
type item struct {
	forms      [][]byte
	signatures []signature
}

// A scratch is temporary memory for checking a signature. A Proof never refers to it. It is pooled, because allocating
// it would cost a third as much as the HMAC.
type scratch struct {
	signatures []signature
	message    message
	// bytes holds decoded signatures and the rendered parts of the message.
	bytes []byte
	// fields holds the body's scalars, once a template has needed one.
	fields map[string]string
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch {
	sc, _ := scratches.Get().(*scratch)
	return sc
}

func (sc *scratch) release() {
	clear(sc.signatures)
	sc.signatures, sc.message, sc.bytes, sc.fields = sc.signatures[:0], message{}, sc.bytes[:0], nil
	scratches.Put(sc)
}

// keep takes the result of appending to sc.bytes. It stores that result and returns the appended part.
func (sc *scratch) keep(longer []byte) []byte {
	start := len(sc.bytes)
	sc.bytes = longer
	return longer[start:len(longer):len(longer)]
}

// headerSignatures parses the lines of the signature header.
func (s *Scheme) headerSignatures(sc *scratch, lines []string) ([]signature, error) {
	if lines == nil && s.token != nil {
		return nil, reject(MissingHeader, "the request does not have exactly one token in the %s", s.token)
	}
	if lines == nil {
		return nil, missingHeader(s.signature.header)
	}
	header := s.signature.header.shown
	for text := range s.signature.items(lines) {
		if s.addSignature(sc, text) && len(sc.signatures) > maxSignatures {
			return nil, reject(MalformedSignature, "%s holds more than %d signatures", header, maxSignatures)
		}
	}
	if len(sc.signatures) == 0 {
		return nil, reject(MalformedSignature, "%s holds nothing of the form %s", header, s.signatureForm())
	}
	return sc.signatures, nil
}

// addSignature adds text to sc.signatures if it is a signature of this scheme, and reports whether it did. Other text
// is not an error, because providers list other versions and diagnostics in the same header.
func (s *Scheme) addSignature(sc *scratch, text string) bool {
	for i := range s.methods {
		m := &s.methods[i]
		for _, prefix := range m.prefixes {
			if text, ok := strings.CutPrefix(text, prefix); ok && s.decodeSignature(sc, m, text) {
				return true
			}
		}
	}
	return false
}

func (s *Scheme) decodeSignature(sc *scratch, m *method, text string) bool {
	if m.jws != "" {
		jws, err := parseJWS(text, m.jws)
		if err != nil {
			return false
		}
		// Every request has the same JWS header, so only the last part is useful in a log.
		last, kid := text[strings.LastIndex(text, ".")+1:], jws.Signatures[0].Header.KeyID
		sc.signatures = append(sc.signatures, signature{method: m, text: last, bytes: []byte(text), kid: kid})
		return true
	}
	longer, err := s.encoding.appendDecoded(sc.bytes, text)
	if size := len(longer) - len(sc.bytes); err != nil || size == 0 || m.size != 0 && m.size != size {
		return false
	}
	sc.signatures = append(sc.signatures, signature{method: m, text: text, bytes: sc.keep(longer)})
	return true
}

func (s *Scheme) signatureForm() string {
	var forms []string
	for _, m := range s.methods {
		if m.jws != "" {
			forms = append(forms, "<detached JWS, "+string(m.jws)+">")
		} else {
			forms = append(forms, m.prefixes[0]+"<"+m.name+" in "+string(s.encoding)+">")
		}
	}
	return strings.Join(forms, " or ")
}

// rewrittenItems applies the scheme's rewrite to the body, and returns the items with their signatures.
func (s *Scheme) rewrittenItems(sc *scratch, body []byte, fromHeader []signature) ([]item, rewrite.Result, error) {
	result, err := s.rewrite.Apply(body, s.signatureField)
	if err != nil {
		return nil, result, reject(MalformedBody, "%v", err)
	}
	items := make([]item, len(result.Items))
	for i, rewritten := range result.Items {
		items[i] = item{forms: rewritten.Forms, signatures: fromHeader}
		if s.signatureField == "" {
			continue
		}
		if !s.addSignature(sc, rewritten.Signature) {
			return nil, result, reject(MalformedSignature, "the body has no %q field of the form %s",
				s.signatureField, s.signatureForm())
		}
		items[i].signatures = sc.signatures[len(sc.signatures)-1:]
	}
	return items, result, nil
}

// unknownKid reports whether every signature names a key that we lack.
func (it item) unknownKid() bool {
	return !slices.ContainsFunc(it.signatures, func(s signature) bool { return s.kid == "" || s.kidKnown })
}
