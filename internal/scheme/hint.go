package scheme

import (
	"net/url"
	"strings"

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
func (s *Scheme) NeedsKeys() bool { return s.HasProof() }

// checkNoProof checks a scheme whose algorithm is "none".
func (s *Scheme) checkNoProof(o yamlread.Object) {
	if !s.hint {
		o.Get("algorithm").Errorf("would believe anyone's request; set hint: true, and ask the provider with a lookup")
	}
	for _, name := range []string{"signed", "signature", "public_key", "timestamp", "key_id", "header_list", "rewrite"} {
		if v := o.Get(name); v.Present() {
			v.Errorf("has no use with algorithm: none; remove it")
		}
	}
}

// Claims returns what a body says about payments, even if the scheme does not prove it. Use it only to show a request
// to a person. Money is read with [Scheme.Reports].
func (s *Scheme) Claims(body []byte) []payment.Report {
	if s.hint {
		return s.reportsOf(s.claims, body)
	}
	return s.Reports(body)
}

// Query returns the decoded values of the request's query, whether they are signed or not.
func (p *Proof) Query() url.Values {
	values := url.Values{}
	for f := range formFields(p.request.query) {
		if !f.flawed {
			values.Add(f.name, f.text)
		}
	}
	return values
}

// queryOf returns the query of a URL as it was sent.
func queryOf(address string) string {
	_, query, _ := strings.Cut(address, "?")
	return query
}
