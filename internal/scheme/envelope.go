package scheme

import (
	"slices"

	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/yamlread"
)

// jwtAlgorithm is the algorithm of a provider that sends its event as the claims of a JWT.
const jwtAlgorithm = "jwt-hs256"

// readJWT reads a scheme whose algorithm is jwt-hs256.
func (s *Scheme) readJWT(o yamlread.Object) {
	refuseSettings(o, jwtAlgorithm, "signed", "signed_on_get", "public_key", "timestamp", "header_list", "rewrite", "gzip",
		"base64_event")
	const advice = "name the field that holds the JWT, as in signature: {field: data}"
	s.signatureField = o.Require("signature", advice).Object("field").Require("field", advice).Word("")
	s.signed = parseTemplate("{body}", o.Get("algorithm"))
	s.rewrite, s.encoding = rewrite.JWTEnvelope(s.signatureField), encodingBase64URL
	s.methods = []method{{findAlgorithm("hmac-sha256"), []string{""}}}
	s.methods[0].name = jwtAlgorithm
}

// readBase64Event reads the name of the field that holds the event in base64. It needs the template.
func (s *Scheme) readBase64Event(v yamlread.Value) {
	if !v.Present() {
		return
	}
	name := v.Word("")
	if signed := s.signed.selection(); !slices.Equal(signed.Names, []string{name}) || signed.All || signed.Prefix != "" {
		v.Errorf("must be the only field that is signed; write {field:NAME} in signed")
	}
	s.rewrite = rewrite.Base64Envelope(name)
}

// HasEnvelope reports whether the provider sends its event inside a base64 field or a token.
func (s *Scheme) HasEnvelope() bool { return s.rewrite != nil && s.rewrite.Pack != nil }

// Pack puts a made-up event into the provider's envelope. It returns the body unchanged if the provider has no
// envelope, or if the body is one already.
func (s *Scheme) Pack(body []byte) []byte {
	if !s.HasEnvelope() {
		return body
	}
	if _, err := s.rewrite.Apply(body, s.signatureField); err == nil {
		return body
	}
	return s.rewrite.Pack(body)
}
