package scheme

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/postern/postern/internal/scheme/rewrite"
)

// Sign returns r as the provider would send it at r.At. It signs with the key that has keyID, or with the last active
// secret if keyID is empty. Signed headers that are missing from r get random values.
func (v *Verifier) Sign(r Request, keyID string) (Request, error) {
	s := v.scheme
	if !s.HasProof() {
		return r, nil
	}
	k, err := v.signingKey(r, keyID)
	if err != nil {
		return r, err
	}
	v.policy.applyTo(&r)
	var timestamp string
	if s.timestamp != nil {
		timestamp = s.timestamp.format(r.At)
	}
	r.Header = s.signingHeader(r.Header, k.ID, timestamp)
	frame, err := s.frame(new(scratch), &r, timestamp)
	if err != nil {
		return r, err
	}

	items := []rewrite.Item{{Forms: [][]byte{r.Body}}}
	if s.rewrite != nil {
		result, err := s.rewrite.Apply(r.Body, s.signatureField)
		if err != nil {
			return r, err
		}
		items = result.Items
	}
	signatures := make([]string, len(items))
	for i, it := range items {
		signatures[i] = k.method.prefixes[0] + s.encoding.encode(k.sign(s.signed.withBody(frame, it.Forms[0])))
	}
	if s.signatureField != "" {
		r.Body, err = s.rewrite.Embed(r.Body, s.signatureField, signatures)
		return r, err
	}
	s.signature.write(r.Header, signatures[0])
	return r, nil
}

func (v *Verifier) signingKey(r Request, id string) (*key, error) {
	for i, k := range slices.Backward(v.keys) {
		if k.macs != nil && (k.ID == id || id == "" && k.ActiveAt(r.At)) {
			return &v.keys[i], nil
		}
	}
	switch {
	case len(v.keys) == 0:
		return nil, errors.New("this source's keys are all in the store, and signing needs one in the file")
	case !slices.ContainsFunc(v.keys, func(k key) bool { return k.macs != nil }):
		return nil, errors.New("only the provider can sign: this source has only public keys")
	case id != "":
		return nil, fmt.Errorf("no secret has the id %q; the keys are %s", id, strings.Join(v.KeyIDs(), ", "))
	default:
		return nil, errors.New("no secret is valid now; add a key or move not_after")
	}
}

// signingHeader returns a copy of the given header with everything that the scheme needs, except the signature.
func (s *Scheme) signingHeader(given http.Header, keyID, timestamp string) http.Header {
	header := given.Clone()
	if header == nil {
		header = http.Header{}
	}
	if s.signature.header.set() {
		header.Del(s.signature.header.keys[0])
	}
	if s.timestamp != nil {
		s.timestamp.write(header, timestamp)
	}
	if s.keyID.header.set() {
		s.keyID.write(header, keyID)
	}
	needed := append(s.signed.headers(), s.unsigned.identity)
	var listed []string
	for _, f := range s.allFields(Policy{}) {
		for _, p := range f.paths {
			if p.header.set() {
				needed = append(needed, p.header)
				listed = append(listed, strings.ToLower(p.header.shown))
			}
		}
	}
	for _, name := range needed {
		if name.set() && name.lines(header) == nil {
			header.Set(name.keys[0], rand.Text())
		}
	}
	if s.headerList.header.set() {
		slices.Sort(listed)
		s.headerList.write(header, strings.Join(slices.Compact(listed), " "))
	}
	return header
}
