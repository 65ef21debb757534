package scheme

import (
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/yamlread"
)

// noAlgorithm is the algorithm of a provider whose callbacks carry no proof at all.
const noAlgorithm = "none"

// OnlyHints reports whether a callback does not prove the money. It is then only a hint to ask the provider's API.
func (s *Scheme) OnlyHints() bool { return s.hint }

// HasProof reports whether requests carry anything to check. If not, every request verifies, and keys are ignored.
func (s *Scheme) HasProof() bool { return len(s.methods) > 0 }

// NeedsKeys reports whether a source of this scheme must have a key.
func (s *Scheme) NeedsKeys() bool { return s.HasProof() && s.certificate == nil }

// checkNoProof checks a scheme whose algorithm is "none".
func (s *Scheme) checkNoProof(o yamlread.Object) {
	if !s.hint {
		o.Get("algorithm").Errorf("would believe anyone's request; set hint: true, and ask the provider with a lookup")
	}
	refuseSettings(o, noAlgorithm, "signed", "signed_on_get", "signature", "public_key", "timestamp", "key_id",
		"header_list", "rewrite", "base64_event")
}

// Claims returns what a body says about payments, even if the scheme does not prove it. Use it only to show a request
// to a person. Money is read with [Scheme.Reports].
func (s *Scheme) Claims(body []byte) []payment.Report {
	if s.hint {
		return s.reportsOf(s.claims, body)
	}
	return s.Reports(body)
}

// claimedDocument returns what the fields of a hint are read from. That is the whole body, signed or not, unless the
// event is inside an envelope.
func (s *Scheme) claimedDocument(body, signed []byte) []byte {
	if s.rewrite != nil && s.rewrite.Pack != nil {
		return signed
	}
	return body
}
