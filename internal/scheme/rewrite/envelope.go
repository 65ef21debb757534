package rewrite

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// An envelope is a field that holds the whole event. Whatever stands beside it is not signed, and is never read.

// Base64Envelope returns the recipe for a JSON event that is in base64 in the named field.
func Base64Envelope(name string) *Recipe {
	apply := func(body []byte, field string) (Result, error) {
		result, text, err := openField(body, name, field)
		if err != nil {
			return result, err
		}
		result.Fields, err = base64.StdEncoding.DecodeString(text)
		if err != nil || !isObject(result.Fields) {
			return Result{}, fmt.Errorf("the field %s does not hold a JSON object in base64", name)
		}
		return result, nil
	}
	pack := func(event []byte) []byte {
		return []byte(url.Values{name: {base64.StdEncoding.EncodeToString(event)}}.Encode())
	}
	return &Recipe{
		Unsigned: "every field beside " + name, Apply: apply, Embed: embedFlat, Pack: pack, Wrapping: Wrapping{Base64: name},
	}
}

// JWTEnvelope returns the recipe for an event that is the claims of a JWT in the named field. The JWT must name HS256.
// The recipe only takes it apart. Its HMAC is checked like any other, because the library refuses a short key.
func JWTEnvelope(name string) *Recipe {
	apply := func(body []byte, _ string) (Result, error) {
		result, text, err := openField(body, name, "")
		if err != nil {
			return result, err
		}
		token, err := jose.ParseSignedCompact(text, []jose.SignatureAlgorithm{jose.HS256})
		if err != nil || !isObject(token.UnsafePayloadWithoutVerification()) {
			return Result{}, fmt.Errorf("the field %s does not hold a JWT that is signed with HS256", name)
		}
		end := strings.LastIndex(text, ".")
		result.Items = []Item{{Forms: [][]byte{[]byte(text[:end])}, Signature: text[end+1:]}}
		result.Fields = token.UnsafePayloadWithoutVerification()
		result.Expires = expiry(result.Fields)
		return result, nil
	}
	embed := func(body []byte, _ string, signatures []string) ([]byte, error) {
		result, err := apply(body, "")
		if err != nil {
			return nil, err
		}
		return embedFlat(body, name, []string{string(result.Items[0].Forms[0]) + "." + signatures[0]})
	}
	pack := func(event []byte) []byte {
		encode := base64.RawURLEncoding.EncodeToString
		unsigned := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(event) + "."
		return (&node{kind: '{', children: []*node{{kind: '"', name: name, text: unsigned}}}).json()
	}
	return &Recipe{
		Description: "the header and the claims of the JWT in the field " + name,
		Unsigned:    "every field beside " + name, Apply: apply, Embed: embed, Pack: pack, Wrapping: Wrapping{JWT: name},
	}
}

// openField returns the text of an envelope's field.
func openField(body []byte, name, signatureField string) (Result, string, error) {
	result, err := Selection{Names: []string{name}}.apply(body, signatureField)
	if err != nil {
		return result, "", err
	}
	signed, _ := url.ParseQuery(string(result.Fields)) // It has just been encoded.
	if signed.Get(name) == "" {
		return Result{}, "", errors.New("the body has no field " + name)
	}
	return result, signed.Get(name), nil
}

// expiry returns the time in the claim "exp", or zero.
func expiry(claims []byte) time.Time {
	f, err := ParseFlat(claims)
	if err != nil {
		return time.Time{}
	}
	const never = 1 << 47
	seconds, err := strconv.ParseFloat(f.Values["exp"], 64)
	if err != nil || math.IsNaN(seconds) {
		return time.Time{}
	}
	return time.Unix(int64(min(max(seconds, 0), never)), 0)
}
