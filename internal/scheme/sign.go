package scheme

import (
	"bytes"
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
//
// The body of r is the event, even if the provider sends it in an envelope or as the query of a GET. Send the result
// to its [Request.Target].
func (v *Verifier) Sign(r Request, keyID string) (Request, error) {
	s := v.scheme
	r.Header = cloneHeader(r.Header)
	if s.httpMethods != nil && !s.Allows(r.Method) {
		r.Method = s.httpMethods[0]
	}
	if packed := s.Pack(r.Body); !bytes.Equal(packed, r.Body) {
		r.Body = packed
		r.Header.Del("Content-Type")
		r.GuessContentType()
	}
	s.addQuery(&r)
	if r.Method == http.MethodGet && s.Allows(r.Method) {
		r.URL = withParameters(r.URL, strings.TrimSpace(string(r.Body)))
		r.queryToBody()
	}
	if err := v.addProof(&r, keyID); err != nil {
		return r, err
	}
	if r.fromQuery {
		r.query, r.Body, r.fromQuery = string(r.Body), nil, false
		r.Header.Del("Content-Type")
	}
	if r.Method == http.MethodGet && s.Allows(r.Method) || !s.signed.uses(partURL) {
		r.URL = r.Target(r.URL)
	}
	return r, nil
}

// addProof adds the token or the signature that the scheme needs.
func (v *Verifier) addProof(r *Request, keyID string) error {
	s := v.scheme
	if !s.HasProof() {
		v.policy.applyTo(r)
		return nil
	}
	k, err := v.signingKey(*r, keyID)
	if err != nil {
		return err
	}
	if s.token != nil {
		secret, _ := s.secret.key(k.Secret.Reveal()) // The key has been checked.
		err = s.token.put(r, secret)
		v.policy.applyTo(r)
		return err
	}
	v.policy.applyTo(r)
	var timestamp string
	if s.timestamp != nil {
		timestamp = s.timestamp.format(r.At)
	}
	r.Header = s.signingHeader(r.Header, k.ID, timestamp)
	frame, err := s.frame(new(scratch), r, timestamp)
	if err != nil {
		return err
	}

	items := []rewrite.Item{{Forms: [][]byte{r.Body}}}
	if s.rewrite != nil {
		result, err := s.rewrite.Apply(r.Body, s.signatureField)
		if err != nil {
			return err
		}
		items = result.Items
	}
	signatures := make([]string, len(items))
	for i, it := range items {
		signatures[i] = k.method.prefixes[0] + s.encoding.encode(k.sign(frame.withBody(it.Forms[0])))
	}
	if s.signatureField != "" {
		r.Body, err = s.rewrite.Embed(r.Body, s.signatureField, signatures)
		return err
	}
	s.signature.write(r.Header, signatures[0])
	return nil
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
	header := cloneHeader(given)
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
