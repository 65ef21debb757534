package scheme

import (
	"net/http"
	"slices"
	"strings"

	"github.com/postern/postern/internal/scheme/rewrite"
)

// maxSignatures bounds the work that one request can ask for. Svix sends the
// most: about ten during a rotation.
const maxSignatures = 16

// A signature is one well-formed signature that a request offers.
type signature struct {
	method *method
	text   string
	bytes  []byte
	// kid is the key that a JWS names; kidKnown is set once we have met it.
	kid      string
	kidKnown bool
}

// An item is a part of a request that needs a genuine signature over one of
// its forms. Most requests are one item in one form: the body.
type item struct {
	forms      [][]byte
	signatures []signature
}

func (s *Scheme) headerSignatures(header http.Header) ([]signature, error) {
	if s.signature.header.lines(header) == nil {
		return nil, missingHeader(s.signature.header)
	}
	var signatures []signature
	for text := range s.signature.items(header) {
		if signatures = s.appendSignature(signatures, text); len(signatures) > maxSignatures {
			return nil, reject(MalformedSignature, "%s holds more than %d signatures", s.signature.header.shown, maxSignatures)
		}
	}
	if signatures == nil {
		return nil, reject(MalformedSignature, "%s holds nothing of the form %s", s.signature.header.shown, s.signatureForm())
	}
	return signatures, nil
}

// appendSignature passes over text that is not a signature of this scheme:
// providers list other versions and diagnostics beside the one we check.
func (s *Scheme) appendSignature(signatures []signature, text string) []signature {
	for i := range s.methods {
		m := &s.methods[i]
		for _, prefix := range m.prefixes {
			if text, ok := strings.CutPrefix(text, prefix); ok {
				if decoded, ok := s.decodeSignature(m, text); ok {
					return append(signatures, decoded)
				}
			}
		}
	}
	return signatures
}

func (s *Scheme) decodeSignature(m *method, text string) (signature, bool) {
	if m.jws != "" {
		jws, err := parseJWS(text, m.jws)
		if err != nil {
			return signature{}, false
		}
		// The part after the header is what differs between requests.
		return signature{method: m, text: text[strings.LastIndex(text, ".")+1:], bytes: []byte(text), kid: jws.Signatures[0].Header.KeyID}, true
	}
	bytes, err := s.encoding.decode(text)
	return signature{method: m, text: text, bytes: bytes}, err == nil && len(bytes) > 0 && (m.size == 0 || m.size == len(bytes))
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

// rewrittenItems returns the items of a body that is not signed as it is.
func (s *Scheme) rewrittenItems(body []byte, fromHeader []signature) ([]item, rewrite.Result, error) {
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
		if items[i].signatures = s.appendSignature(nil, rewritten.Signature); items[i].signatures == nil {
			return nil, result, reject(MalformedSignature, "the body has no %q field of the form %s", s.signatureField, s.signatureForm())
		}
	}
	return items, result, nil
}

// unknownKid reports whether every signature names a key that we lack.
func (it item) unknownKid() bool {
	return !slices.ContainsFunc(it.signatures, func(s signature) bool { return s.kid == "" || s.kidKnown })
}
