// Package httpsig reads and writes HTTP Message Signatures (RFC 9421) and Content-Digest (RFC 9530) on requests. The
// caller decides what a signature must cover and how long it is valid.
package httpsig

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dunglas/httpsfv"
)

const (
	maxSignatures = 8
	maxComponents = 64
)

// A Signature is one entry of Signature-Input, with the signature's bytes. Missing parameters are zero.
type Signature struct {
	KeyID, Algorithm, Nonce string
	Created, Expires        time.Time
	Bytes                   []byte

	input httpsfv.InnerList
}

// Parse returns a request's signatures.
func Parse(header http.Header) ([]Signature, error) {
	inputs, err := httpsfv.UnmarshalDictionary(header["Signature-Input"])
	if err != nil || len(inputs.Names()) > maxSignatures {
		return nil, fmt.Errorf("the Signature-Input header must be a structured dictionary of at most %d signatures",
			maxSignatures)
	}
	values, err := httpsfv.UnmarshalDictionary(header["Signature"])
	if err != nil {
		return nil, errors.New("the Signature header must be a structured dictionary")
	}
	var signatures []Signature
	for _, label := range inputs.Names() {
		input, _ := inputs.Get(label)
		list, ok := input.(httpsfv.InnerList)
		s := Signature{input: list, Bytes: bytesOf(values, label)}
		if !ok || s.Bytes == nil || len(list.Items) > maxComponents {
			return nil, fmt.Errorf("each label needs a list of at most %d components in Signature-Input, "+
				"and bytes in Signature", maxComponents)
		}
		if err := s.readParams(); err != nil {
			return nil, err
		}
		signatures = append(signatures, s)
	}
	return signatures, nil
}

func bytesOf(d *httpsfv.Dictionary, name string) []byte {
	member, _ := d.Get(name)
	item, _ := member.(httpsfv.Item)
	bytes, _ := item.Value.([]byte)
	return bytes
}

func (s *Signature) readParams() error {
	for name, into := range map[string]*string{"keyid": &s.KeyID, "alg": &s.Algorithm, "nonce": &s.Nonce} {
		if value, given := s.input.Params.Get(name); given {
			*into, _ = value.(string)
			if *into == "" {
				return fmt.Errorf("the parameter %s must be a string in quotes", name)
			}
		}
	}
	for name, into := range map[string]*time.Time{"created": &s.Created, "expires": &s.Expires} {
		if value, given := s.input.Params.Get(name); given {
			seconds, ok := value.(int64)
			if !ok || seconds < 0 {
				return fmt.Errorf("the parameter %s must be Unix seconds", name)
			}
			*into = time.Unix(seconds, 0)
		}
	}
	return nil
}

// Covers reports whether the signature covers the whole of any of the components.
func (s *Signature) Covers(components ...string) bool {
	return slices.ContainsFunc(s.input.Items, func(item httpsfv.Item) bool {
		name, _ := item.Value.(string)
		return slices.Contains(components, name) && len(item.Params.Names()) == 0
	})
}

// Verify reports whether key made the signature. It returns an error if m lacks a component that the signature covers.
func (s *Signature) Verify(m Message, key *Key) (bool, error) {
	base, err := m.base(s.input)
	return err == nil && (s.Algorithm == "" || s.Algorithm == key.algorithm) && key.verify(base, s.Bytes), err
}

// Base returns the text that the signature must be of. It is empty if m lacks a component.
func (s *Signature) Base(m Message) string {
	base, _ := m.base(s.input) // Verify reports the error.
	return string(base)
}

// Sign replaces the signatures in m's header with one over the components.
func Sign(m Message, key *Key, keyID, nonce string, created time.Time, components []string) error {
	input := httpsfv.InnerList{Params: httpsfv.NewParams()}
	for _, name := range components {
		input.Items = append(input.Items, httpsfv.NewItem(name))
	}
	input.Params.Add("created", created.Unix())
	input.Params.Add("keyid", keyID)
	input.Params.Add("nonce", nonce)
	base, err := m.base(input)
	if err != nil {
		return err
	}
	signature, err := key.sign(base)
	if err != nil {
		return err
	}
	return errors.Join(setMember(m.Header, "Signature-Input", "sig1", input),
		setMember(m.Header, "Signature", "sig1", httpsfv.NewItem(signature)))
}

func setMember(header http.Header, field, name string, member httpsfv.Member) error {
	d := httpsfv.NewDictionary()
	d.Add(name, member)
	text, err := httpsfv.Marshal(d)
	header.Set(field, text)
	return err
}
