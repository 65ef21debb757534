package scheme

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/keyring"
)

// A Request is a callback as it arrived.
type Request struct {
	Method string
	// URL is the address as it reached us. A policy's PublicURL replaces it.
	URL    string
	Header http.Header
	// Body is decompressed if the request was gzipped. Compressed then holds the bytes as sent.
	Body       []byte
	Compressed []byte
	// At is the time that the keys' dates and the time window are checked against.
	At time.Time

	// A verifier sets these. query is that of the URL as it reached us, and account is the policy's.
	query, account string
	// normal is set by [Scheme.Normalize], and fromQuery if that has made the query the body.
	normal, fromQuery bool
	// secondSpelling chooses the other way to write the parts that providers write in two ways.
	secondSpelling bool
}

// A Verifier verifies the requests of one source. It is safe for concurrent use.
type Verifier struct {
	scheme *Scheme
	keys   []key
	policy Policy
	reader *fieldReader
	// keysAt is the time that the keys' dates are checked against. Zero means each request's own time.
	keysAt time.Time
}

// NewVerifier returns an error if a key does not fit the scheme, or if [Scheme.CheckAccount] rejects the policy.
func NewVerifier(s *Scheme, keys []keyring.Key, policy Policy) (*Verifier, error) {
	if err := s.CheckAccount(policy); err != nil {
		return nil, err
	}
	if s.SignsAccount() && policy.Account == "" {
		return nil, ErrNoAccount
	}
	if policy.Tolerance == 0 || s.timestamp == nil {
		policy.Tolerance = s.Window()
	}
	return (&Verifier{scheme: s, policy: policy, reader: newFieldReader(s.allFields(policy))}).WithKeys(keys)
}

// Scheme returns the scheme that v follows.
func (v *Verifier) Scheme() *Scheme { return v.scheme }

// Tolerance returns the widest window that v enforces, or 0 for none.
func (v *Verifier) Tolerance() time.Duration { return v.policy.Tolerance }

// KeyIDs lists the keys in the order given.
func (v *Verifier) KeyIDs() []string {
	ids := make([]string, len(v.keys))
	for i, k := range v.keys {
		ids[i] = k.ID
	}
	return ids
}

// A Proof is the result of verifying a request. After an error it is incomplete, and may be used only for logging.
type Proof struct {
	// KeyID always comes from the verifier's keys, never from the request.
	KeyID string
	// Timestamp is the text that was sent. SentAt is the parsed time, or zero if the text cannot be parsed.
	Timestamp string
	SentAt    time.Time
	// SignaturePrefix is enough to find the request in a provider's log.
	SignaturePrefix string

	verifier *Verifier
	request  Request
	// form is the body as the first item's signature covers it.
	form []byte
	// parsedAs is the media type of a body that was rewritten.
	parsedAs string
	// document holds the fields, which are read at most once.
	document []byte
	found    []finding
	// flawed is set if found comes from a document that a strict parser rejects.
	flawed bool
	// keptHeaders replace the request's headers after the request has been answered.
	keptHeaders []keptHeader
}

// Verify checks the signature, the key's dates, the time window and the policy, in that order. The error is a
// [*Rejection], unless a key could not be fetched. In that case there is no verdict, and the sender should retry.
func (v *Verifier) Verify(ctx context.Context, r Request) (p Proof, err error) {
	err = p.Verify(ctx, v, &r)
	return p, err
}

// Verify is like [Verifier.Verify], but fills in p, which must be zero. That saves a copy.
func (p *Proof) Verify(ctx context.Context, v *Verifier, r *Request) error {
	p.verifier, p.request = v, *r
	v.scheme.Normalize(&p.request)
	v.policy.applyTo(&p.request)
	if err := p.authenticate(ctx); err != nil {
		return err
	}
	return p.applyPolicy()
}

func (p *Proof) authenticate(ctx context.Context) error {
	s, r := p.verifier.scheme, &p.request
	if s.httpMethods != nil {
		if err := s.checkMethod(r); err != nil {
			return err
		}
	}
	var err error
	if s.HasProof() {
		err = p.checkSignature(ctx)
	}
	if err != nil && s.signed.twoSpellings && hasReason(err, BadSignature) {
		r.secondSpelling = true
		err = p.checkSignature(ctx)
		r.secondSpelling = !hasReason(err, BadSignature)
	}
	if err == nil {
		err = p.checkTarget()
	}
	if s.hint {
		p.document = s.claimedDocument(r.Body, p.document)
	}
	return err
}

func (p *Proof) checkSignature(ctx context.Context) error {
	s, r := p.verifier.scheme, &p.request
	sc := newScratch()
	defer sc.release()
	var signatures []signature
	var err error
	lines := s.signature.header.lines(r.Header)
	if s.signatureField == "" {
		signatures, err = s.headerSignatures(sc, lines)
		if err != nil {
			return err
		}
		p.noteSignature(&signatures[0])
	}
	if err := p.readTimestamp(lines); err != nil {
		return err
	}
	frame, err := s.frame(sc, r, p.Timestamp)
	if err != nil {
		return err
	}
	keys, err := p.chooseKeys()
	if err != nil {
		return err
	}

	body := r.Body
	if s.signsCompressed && r.Compressed != nil {
		body = r.Compressed
	}
	if s.rewrite == nil {
		p.document = r.Body
		return p.authenticateItems(ctx, keys, frame, []item{{forms: [][]byte{body}, signatures: signatures}})
	}
	items, rewritten, err := s.rewrittenItems(sc, body, signatures)
	if err != nil {
		return err
	}
	p.noteSignature(&items[0].signatures[0])
	err = p.authenticateItems(ctx, keys, frame, items)
	p.document, p.parsedAs = rewritten.Fields, rewritten.ContentType
	if p.document == nil {
		p.document = p.form
	}
	if err == nil && !rewritten.Expires.IsZero() && !r.At.Before(rewritten.Expires) {
		return reject(UnexpectedValue, "the event's JWT expired at %s", utc(rewritten.Expires))
	}
	return err
}

func (p *Proof) authenticateItems(ctx context.Context, keys []key, frame *message, items []item) error {
	s, at := p.verifier.scheme, p.verifier.keysAt
	if at.IsZero() {
		at = p.request.At
	}
	var inactive *key
	for i, it := range items {
		k, form, err := s.findKey(ctx, keys, frame, it, at)
		if err != nil {
			return err
		}
		if !k.ActiveAt(at) {
			inactive = k
		}
		if i == 0 {
			p.KeyID, p.form = k.ID, form
		}
	}
	switch {
	case inactive == nil:
		return nil
	case at.Before(inactive.NotBefore):
		return reject(ExpiredKey, "signed with key %q, which is not valid until %s; move not_before",
			inactive.ID, utc(inactive.NotBefore))
	default:
		return reject(ExpiredKey, "signed with key %q, which expired at %s; "+
			"give the provider a valid key, or give this one more time unless it is retired",
			inactive.ID, utc(inactive.NotAfter))
	}
}

func utc(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// findKey returns the key that signed an item and the form that it signed. It prefers active keys. During a rotation a
// provider may sign with two keys. findKey then returns the newer key, so that the older key shows as unused.
func (s *Scheme) findKey(ctx context.Context, keys []key, frame *message, it item, at time.Time) (*key, []byte, error) {
	var unavailable error
	for _, active := range [...]bool{true, false} {
		for i := len(keys) - 1; i >= 0; i-- {
			k := &keys[i]
			if k.ActiveAt(at) != active || !active && k.Set != nil {
				continue
			}
			for _, form := range it.forms {
				ok, err := k.signed(ctx, frame.withBody(form), it.signatures)
				if ok {
					return k, form, nil
				}
				if err != nil {
					unavailable = fmt.Errorf("key %q: %w", k.ID, err)
				}
			}
		}
		if unavailable != nil {
			return nil, nil, unavailable
		}
	}
	if it.unknownKid() {
		return nil, nil, &Rejection{UnknownKey, "the signature names a key that is not in the key set"}
	}
	return nil, nil, &Rejection{BadSignature, "the signature matches no key"}
}

func (p *Proof) noteSignature(s *signature) {
	if p.verifier.scheme.token == nil {
		p.SignaturePrefix = s.text[:min(8, len(s.text)/2)]
	}
}

// readTimestamp takes the lines of the signature header, because that header often holds the timestamp too.
func (p *Proof) readTimestamp(lines []string) error {
	c := p.verifier.scheme.timestamp
	if c == nil {
		return nil
	}
	if !slices.Equal(c.header.keys, p.verifier.scheme.signature.header.keys) {
		lines = c.header.lines(p.request.Header)
	}
	if lines == nil {
		return missingHeader(c.header)
	}
	text, found := c.single(lines)
	sentAt, readable := c.parse(text)
	p.Timestamp, p.SentAt = text, sentAt
	// If no time window is enforced, the timestamp may be any text.
	if !found || !readable && p.verifier.policy.needsTime() {
		return reject(MalformedTimestamp, "%s must hold one timestamp of the form %s<%s>",
			c.header.shown, c.prefix, strings.Join(c.formats, " or "))
	}
	return nil
}

func (p *Proof) chooseKeys() ([]key, error) {
	v := p.verifier
	if len(v.keys) == 1 && v.keys[0].certificates != nil {
		return p.certificateKeys(v.keys[0])
	}
	if !v.scheme.keyID.header.set() {
		return v.keys, nil
	}
	id, _ := v.scheme.keyID.single(v.scheme.keyID.header.lines(p.request.Header))
	if id == "" {
		return v.keys, nil
	}
	i := slices.IndexFunc(v.keys, func(k key) bool { return k.ID == id })
	if i < 0 {
		return nil, reject(UnknownKey, "%s names none of this source's keys (%s)",
			v.scheme.keyID.header.shown, strings.Join(v.KeyIDs(), ", "))
	}
	p.KeyID = v.keys[i].ID
	return v.keys[i : i+1], nil
}

// Keys returns the verifier's keys, in the order given.
func (v *Verifier) Keys() []keyring.Key {
	keys := make([]keyring.Key, len(v.keys))
	for i, k := range v.keys {
		keys[i] = k.Key
	}
	return keys
}

// WithKeys returns a copy of v with other keys. List the newest key last. With no keys, it rejects every request,
// unless its policy has Certificates.
func (v *Verifier) WithKeys(keys []keyring.Key) (*Verifier, error) {
	next := &Verifier{scheme: v.scheme, policy: v.policy, reader: v.reader}
	if !v.scheme.HasProof() {
		return next, nil
	}
	if k, ok := v.certificateKey(); ok && len(keys) == 0 {
		next.keys = []key{k}
	}
	for _, k := range keys {
		prepared, err := v.scheme.prepareKey(k)
		if err != nil {
			return nil, fmt.Errorf("key %q: %w", k.ID, err)
		}
		next.keys = append(next.keys, prepared)
	}
	return next, nil
}

// ForRecovery returns a verifier for requests that arrived earlier. It checks the keys' dates against now, and widens
// each time window by clockError, which is how wrong our clock may have been.
func (v *Verifier) ForRecovery(now time.Time, clockError time.Duration) *Verifier {
	next := *v
	next.keysAt, next.policy.ToleranceByType = now, maps.Clone(v.policy.ToleranceByType)
	if v.policy.Tolerance > 0 {
		next.policy.Tolerance += clockError
	}
	for pattern := range next.policy.ToleranceByType {
		next.policy.ToleranceByType[pattern] += clockError
	}
	return &next
}

// Body returns the body that was verified. See [Scheme.Normalize] for how it may differ from the one that was sent.
func (p *Proof) Body() []byte { return p.request.Body }
