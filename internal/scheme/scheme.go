// Package scheme is the engine behind every provider: it reads the scheme
// language, checks and makes signatures, names the event in a request, and
// explains a failure. It opens no file or connection.
//
// A [Scheme] says how a provider signs. A [Verifier] joins one to a source's
// keys and policy.
package scheme

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/verify/presets"
)

const (
	// customName is the name of every scheme that is not a preset.
	customName = "custom"

	// defaultMaxBody applies where neither preset nor source sets a limit.
	defaultMaxBody = 1 << 20
	// LargestBody is the most that any limit may be.
	LargestBody = 32 << 20

	defaultWindow = 5 * time.Minute
	// defaultHorizon stands in where a provider does not say.
	defaultHorizon = 72 * time.Hour
)

// A Scheme is one provider's way of signing and naming events. It does not
// change once a [Verifier] uses it.
type Scheme struct {
	Name  string
	Title string
	// Notes tell an operator what to know about this provider.
	Notes []string
	// WeakEvidence says which facts the provider has not confirmed.
	WeakEvidence string

	MaxBody int
	// RetryHorizon is how long the provider goes on sending an event by itself.
	RetryHorizon time.Duration
	// Answer, if not nil, replaces both of the usual 200 answers.
	Answer *Answer
	// AnswersHead is set if the provider tests its URL with HEAD.
	AnswersHead bool
	// Addresses are the ranges that the provider says it sends from.
	Addresses []netip.Prefix

	// methods holds at most one way to check a secret, and one for a public key.
	methods         []method
	secret          secretFormat
	signed          template
	rewrite         *rewrite.Recipe
	signsCompressed bool

	signature      locator
	signatureField string // set if the body carries the signature
	encoding       encoding
	timestamp      *clock
	keyID          locator
	headerList     locator

	fields   fieldSet
	unsigned unsignedHeaders
	forward  []headerName
	// accountFields is set if all of the provider's customers share one key.
	accountFields []string
	decision      *decision
	// testNotice describes the request with which the provider tests a URL.
	testNotice *condition
	sample     sample
}

// An Answer is the response that tells a provider to stop sending an event.
type Answer struct {
	Status      int
	ContentType string
	Body        string
}

// A method is an algorithm with the labels that its signatures bear.
type method struct {
	*algorithm
	prefixes []string
}

// unsignedHeaders are the few uses of headers that no signature covers.
type unsignedHeaders struct {
	// identity joins the body's digest when event_id cannot be read.
	identity headerName
	// topic joins identity and fingerprint to tell equal bodies apart, at the
	// price that whoever holds one signed request can replay it under each value.
	topic     headerName
	eventType headerName
}

// A decision describes requests that a success answer would approve: those
// with any of the has fields, all of the needs fields and none of the lacks fields.
type decision struct {
	has, needs, lacks []field
	name              string
}

// Preset returns a fresh copy of a built-in scheme.
func Preset(name string) (*Scheme, error) {
	text, ok := presets.Source(name)
	if !ok {
		if guess := yamlread.Closest(name, presets.Names()); guess != "" {
			return nil, fmt.Errorf("unknown provider; did you mean %q?", guess)
		}
		return nil, fmt.Errorf("unknown provider; write a scheme, or use one of %s", strings.Join(presets.Names(), ", "))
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

// HasTimestamp reports whether a window can be enforced at all.
func (s *Scheme) HasTimestamp() bool { return s.timestamp != nil }

// HasEventType reports whether events can have a type to filter on.
func (s *Scheme) HasEventType() bool {
	return s.fields.eventType != nil || s.unsigned.eventType.set()
}

// SignsURL reports whether the signature covers the public URL.
func (s *Scheme) SignsURL() bool { return s.signed.uses(partURL) }

// TakesSecret reports whether a shared secret can be a key.
func (s *Scheme) TakesSecret() bool { return s.method(false) != nil }

// AccountField returns the field that best pins a customer's account, or "" if
// each customer has a key of their own.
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

// SignsAfresh reports whether each attempt of the provider's signs a new time.
// Only then is a repeated request somebody's replay, and a signed time a clock.
func (s *Scheme) SignsAfresh() bool { return s.signsTimestamp() && s.Window() > 0 }

// ReadsHeader reports whether verifying a request may need the header.
func (s *Scheme) ReadsHeader(r *Request, key string) bool {
	names := append(s.signed.headers(), s.signature.header, s.keyID.header, s.headerList.header,
		s.unsigned.identity, s.unsigned.topic, s.unsigned.eventType)
	if s.timestamp != nil {
		names = append(names, s.timestamp.header)
	}
	if slices.ContainsFunc(names, func(name headerName) bool { return slices.Contains(name.keys, key) }) {
		return true
	}
	if !s.headerList.header.set() {
		return false
	}
	listed, _ := s.listedNames(r)
	return slices.ContainsFunc(strings.Fields(listed), func(name string) bool { return strings.EqualFold(name, key) })
}

// HasFinalStatuses reports whether a payment can be known to have ended.
func (s *Scheme) HasFinalStatuses() bool {
	return s.fields.objectID != nil && s.fields.status != nil && s.fields.statuses.final != nil
}

// Rank returns 0 for a status that is never stale.
func (s *Scheme) Rank(status string) (rank int, final bool) { return s.fields.statuses.rank(status) }
