// Package scheme implements every provider. It reads the scheme language, verifies and makes signatures, identifies the
// event in a request, and explains failures. It opens no file or connection.
//
// A [Scheme] says how a provider signs. A [Verifier] combines a scheme with a source's keys and policy.
package scheme

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/scheme/money"
	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/verify/presets"
)

const (
	// customName is the name of every scheme that is not a preset.
	customName = "custom"

	// defaultMaxBody applies where neither preset nor source sets a limit.
	defaultMaxBody = 1 << 20
	// MaxBodyLimit is the highest body limit that can be configured.
	MaxBodyLimit = 32 << 20

	defaultWindow = 5 * time.Minute
	// defaultHorizon applies if a provider does not publish its retry horizon.
	defaultHorizon = 72 * time.Hour
)

// A Scheme describes how one provider signs and identifies events. Do not change it once a [Verifier] uses it.
type Scheme struct {
	Name  string
	Title string
	// Notes tell an operator what to know about this provider.
	Notes []string
	// WeakEvidence says which facts the provider has not confirmed.
	WeakEvidence string

	MaxBody int
	// RetryHorizon is how long the provider keeps retrying a callback.
	RetryHorizon time.Duration
	// Response, if not nil, replaces the default responses "200 ok" and "200 duplicate". Its body may have
	// placeholders, so send what [Proof.Answer] returns.
	Response *Response
	// AnswersHead is set if the provider tests its URL with HEAD.
	AnswersHead bool
	// Addresses are the ranges that the provider says it sends from.
	Addresses []netip.Prefix

	// API is nil unless the scheme says how to look a payment up.
	API *lookup.API

	// hint is set if a callback does not prove the money.
	hint bool
	// httpMethods is nil if callbacks come by POST.
	httpMethods []string
	// methods holds the methods for secrets, and at most one for public keys. It is empty if there is no proof.
	methods         []method
	secret          secretFormat
	signed          template
	rewrite         *rewrite.Recipe
	signsCompressed bool
	// signedOnGet is nil if a GET is signed like a POST.
	signedOnGet *template
	joinsFields bool
	// token is set if requests carry the secret itself.
	token *tokenPlace
	// answer is set if Response has placeholders.
	answer *computedAnswer

	signature      locator
	signatureField string // set if the body carries the signature
	encoding       encoding
	timestamp      *timestampSpec
	keyID          locator
	headerList     locator
	certificate    *certificateSpec

	fields fieldSet
	// payments is nil if the scheme describes none. Words holds its statuses.
	payments *money.Rules
	words    map[payment.Kind][]money.Word
	// claims holds the payment block of a scheme that only hints. It never leads to money.
	claims *money.Rules

	unsigned unsignedHeaders
	forward  []headerName
	// accountFields is set if all of the provider's customers share one key.
	accountFields []string
	decision      *decision
	// testNotice describes the request with which the provider tests a URL.
	testNotice *condition
	sample     sample
}

// An Response is the response that tells a provider to stop sending an event.
type Response struct {
	Status      int
	ContentType string
	Body        string
}

// A method is an algorithm and the prefixes that mark its signatures, such as "v1=".
type method struct {
	*algorithm
	prefixes []string
}

// unsignedHeaders are the headers that a scheme uses although the signature does not cover them.
type unsignedHeaders struct {
	// identity is combined with the body's digest when event_id cannot be read.
	identity headerName
	// topic is added to the identity and the fingerprint, so that equal bodies with different topics are different
	// events. The risk is that anyone who has one signed request can replay it under each topic.
	topic     headerName
	eventType headerName
}

// A decision describes the requests that a success response would approve. Such a request has at least one of the
// fields in has, all of the fields in needs, and none of the fields in lacks.
type decision struct {
	has, needs, lacks []field
	name              string
}

// Preset returns a fresh copy of a built-in scheme. The name may be in any letter case.
func Preset(name string) (*Scheme, error) {
	name = strings.ToLower(name)
	text, ok := presets.Source(name)
	if !ok {
		if guess := yamlread.Closest(name, presets.Names()); guess != "" {
			return nil, fmt.Errorf("unknown provider; did you mean %q?", guess)
		}
		return nil, fmt.Errorf("unknown provider; write a scheme, or use one of %s",
			strings.Join(presets.Names(), ", "))
	}
	s, err := Parse(name+".yaml", text)
	if err != nil {
		return nil, err
	}
	s.Name = name
	return s, nil
}

// Parse reads a document that holds one scheme.
func Parse(file string, text []byte) (*Scheme, error) {
	doc, top, err := yamlread.Parse(file, text, nil)
	if err != nil {
		return nil, err
	}
	s := Read(top)
	if err := doc.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

// Window returns the default time window, or 0 if the scheme enforces none.
func (s *Scheme) Window() time.Duration {
	if s.timestamp == nil {
		return 0
	}
	return s.timestamp.window
}

// HasTimestamp reports whether requests carry a timestamp, which a time window needs.
func (s *Scheme) HasTimestamp() bool { return s.timestamp != nil }

// HasEventType reports whether events can have a type to filter on.
func (s *Scheme) HasEventType() bool { return s.fields.eventType != nil || s.unsigned.eventType.set() }

// SignsURL reports whether the signature covers the public URL.
func (s *Scheme) SignsURL() bool { return s.signed.uses(partURL) || s.signedOnGet != nil }

// DetectsChanges reports whether a change to the event makes its proof fail.
func (s *Scheme) DetectsChanges() bool { return s.coversBody() && s.token == nil && !s.hint }

// SignsAccount reports whether the signature covers the source's account.
func (s *Scheme) SignsAccount() bool { return s.signed.uses(partAccount) }

// TakesSecret reports whether a shared secret can be a key.
func (s *Scheme) TakesSecret() bool { return s.method(false) != nil }

// AccountField returns the best field to identify a customer's account, or "" if each customer has a separate key.
func (s *Scheme) AccountField() string {
	if s.accountFields == nil {
		return ""
	}
	return s.accountFields[0]
}

func (s *Scheme) method(public bool) *method {
	for i, m := range s.methods {
		if m.public() == public {
			return &s.methods[i]
		}
	}
	return nil
}

// signsItems reports whether the body is a batch whose items are signed one by one.
func (s *Scheme) signsItems() bool {
	return s.rewrite != nil && s.rewrite.Signed != nil && !s.signed.signsFields
}

// coversBody reports whether everything that is read from a body is signed.
func (s *Scheme) coversBody() bool { return s.signed.hasBody || s.signed.signsFields }

// signsHeader reports whether a header can be covered by the signature.
func (s *Scheme) signsHeader(name headerName) bool {
	if s.signed.usesHeader(name) || s.signed.uses(partHeaderValues) {
		return true
	}
	return s.signed.uses(partTimestamp) && s.timestamp != nil && s.timestamp.whole() && s.timestamp.header.is(name)
}

func (s *Scheme) signsTimestamp() bool {
	return s.timestamp != nil && (s.signed.uses(partTimestamp) || s.signed.usesHeader(s.timestamp.header))
}

// SignsEachRetry reports whether the provider signs a new timestamp on each retry. Only then is a repeated request a
// replay by someone else, and only then does the timestamp show the provider's current time.
func (s *Scheme) SignsEachRetry() bool { return s.signsTimestamp() && s.Window() > 0 }

// ReadsHeader reports whether verifying a request may need the header.
func (s *Scheme) ReadsHeader(r *Request, key string) bool {
	names := append(s.signed.headers(), s.signature.header, s.keyID.header, s.headerList.header,
		s.unsigned.identity, s.unsigned.topic, s.unsigned.eventType)
	if s.timestamp != nil {
		names = append(names, s.timestamp.header)
	}
	if s.certificate != nil {
		names = append(names, s.certificate.header)
	}
	if slices.ContainsFunc(names, func(name headerName) bool { return slices.Contains(name.keys, key) }) {
		return true
	}
	return s.headerList.header.set() && s.listsHeader(r, key)
}

// listsHeader reports whether the request's list of signed headers has that name.
func (s *Scheme) listsHeader(r *Request, name string) bool {
	listed, _ := s.listedNames(r)
	return containsFold(strings.Fields(listed), name)
}

// HasFinalStatuses reports whether the scheme can tell that a payment has ended.
func (s *Scheme) HasFinalStatuses() bool {
	return s.fields.objectID != nil && s.fields.status != nil && s.fields.statuses.final != nil
}

// Rank returns a status's rank, and whether the status is final. A status with rank 0 is never stale.
func (s *Scheme) Rank(status string) (rank int, final bool) { return s.fields.statuses.rank(status) }
