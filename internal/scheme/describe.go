package scheme

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/postern/postern/internal/scheme/money"
	"github.com/postern/postern/internal/yamlread"
)

// A Description says in words what a scheme does and what its signature does not cover. It is generated from the
// scheme, so it is never out of date.
type Description struct {
	Name         string   `json:"name"`
	Title        string   `json:"title"`
	Algorithm    string   `json:"algorithm"`
	Key          string   `json:"key"`
	Methods      []string `json:"methods,omitempty"`
	Signature    string   `json:"signature"`
	Signs        string   `json:"signs"`
	Unsigned     []string `json:"unsigned"`
	Window       string   `json:"window"`
	Identity     string   `json:"dedupes_on"`
	OwnID        bool     `json:"own_event_id,omitempty"`
	Varies       []string `json:"varies,omitempty"`
	EventType    string   `json:"event_type,omitempty"`
	Object       string   `json:"object_id,omitempty"`
	Status       string   `json:"status,omitempty"`
	Ranks        string   `json:"ranks,omitempty"`
	Final        []string `json:"final,omitempty"`
	AfterFinal   []string `json:"after_final,omitempty"`
	Response     string   `json:"answer"`
	Rejects      string   `json:"refuses,omitempty"`
	MaxBody      string   `json:"max_body"`
	RetryHorizon string   `json:"retry_horizon"`
	Addresses    []string `json:"published_addresses,omitempty"`
	Forwarded    []string `json:"forwarded_headers,omitempty"`
	WeakEvidence string   `json:"weak_evidence,omitempty"`
	Notes        []string `json:"notes,omitempty"`
	EventTime    string   `json:"event_time,omitempty"`

	// Payments is nil if the scheme describes none.
	Payments *money.Description `json:"payments,omitempty"`
	Lookup   LookupDescription  `json:"lookup"`
}

// Describe returns the scheme's description.
func (s *Scheme) Describe() Description {
	d := Description{
		Name: s.Name, Title: s.Title, WeakEvidence: s.WeakEvidence, Notes: s.Notes,
		Algorithm: noAlgorithm, Key: "none", Signature: "none", Signs: "nothing", Unsigned: s.describeUnsigned(),
		Window: "none", Identity: s.describeIdentity(), OwnID: s.fields.ownID, Response: s.describeAnswer(),
		EventType: describeFields(s.fields.eventType), Object: describeFields(s.fields.objectID),
		Status: describeFields(s.fields.status), Final: s.fields.statuses.final,
		AfterFinal: s.fields.statuses.afterFinal,
		MaxBody:    humanize.IBytes(uint64(s.MaxBody)), RetryHorizon: yamlread.FormatDuration(s.RetryHorizon),
	}
	if s.HasProof() {
		d.Algorithm, d.Key, d.Signs = s.methods[0].name, s.describeKey(), s.describeSigned()
		d.Signature = cmp.Or(s.signature.header.shown, "body field "+s.signatureField) + ": " + s.signatureForm()
	}
	if s.token != nil {
		d.Signature, d.Signs = s.token.String()+": the secret itself", "nothing, so whoever has the token is believed"
	}
	d.Methods = s.httpMethods
	d.Lookup = s.DescribeLookup()
	d.EventTime = describeFields(s.fields.eventTime)
	if s.payments != nil {
		d.Payments = s.payments.Describe()
	}
	for _, p := range s.fields.varies {
		d.Varies = append(d.Varies, p.text)
	}
	if window := s.Window(); window > 0 {
		d.Window = yamlread.FormatDuration(window)
	}
	if d.EventType == "" && s.unsigned.eventType.set() {
		d.EventType = "the unsigned header " + s.unsigned.eventType.shown
	}
	if s.fields.objectKind != nil {
		d.Object += "; its kind is in " + describeFields(s.fields.objectKind)
	}
	for _, k := range s.fields.kinds {
		d.Object += "; a " + k.name + " if it has " + k.has.text
	}
	var steps []string
	for _, step := range s.fields.statuses.steps {
		steps = append(steps, strings.Join(step, ", "))
	}
	d.Ranks = strings.Join(steps, " < ")
	if s.decision != nil {
		d.Rejects = s.decision.name + ", which asks for a decision"
	}
	for _, network := range s.Addresses {
		d.Addresses = append(d.Addresses, strings.TrimSuffix(network.String(), "/32"))
	}
	for _, name := range s.forward {
		d.Forwarded = append(d.Forwarded, name.shown)
	}
	return d
}

// Rows returns the description's facts with their labels, in reading order.
func (d Description) Rows() [][2]string {
	list := func(words []string) string { return strings.Join(words, ", ") }
	var ownID string
	if d.OwnID {
		ownID = "yes, so a duplicate is suspect only if its type or status differs"
	}
	rows := [][2]string{
		{"Weak evidence", d.WeakEvidence}, {"Methods", list(d.Methods)},
		{"Key", d.Key}, {"Signature", d.Signature}, {"Signs", d.Signs},
		{"Unsigned", strings.Join(d.Unsigned, "; ")}, {"Time window", d.Window}, {"Dedupes on", d.Identity},
		{"Own event id", ownID}, {"Varies", list(d.Varies)},
		{"Event type", d.EventType}, {"Event time", d.EventTime}, {"Object", d.Object}, {"Status", d.Status},
		{"Ranks", d.Ranks}, {"Final", list(d.Final)}, {"Allowed after final", list(d.AfterFinal)},
		{"Response", d.Response}, {"Rejects", d.Rejects}, {"Body limit", d.MaxBody}, {"Retry horizon", d.RetryHorizon},
		{"Addresses", list(d.Addresses)}, {"Forwarded headers", list(d.Forwarded)},
	}
	rows = slices.Concat(rows, d.Payments.Rows(), d.Lookup.rows())
	return slices.DeleteFunc(rows, func(row [2]string) bool { return row[1] == "" })
}

func describeFields(fields []field) string {
	texts := make([]string, len(fields))
	for i, f := range fields {
		texts[i] = f.text
	}
	return strings.Join(texts, " + ")
}

func (s *Scheme) describeKey() string {
	var kinds []string
	for _, m := range s.methods {
		if m.public() {
			kinds = append(kinds, "public_key: "+m.keyKind)
		} else {
			kinds = append(kinds, "secret: "+s.secret.describe())
		}
	}
	if s.certificate != nil {
		kinds = append(kinds, "none, to fetch the certificate that "+s.certificate.header.shown+" names")
	}
	text := strings.Join(slices.Compact(kinds), ", or ")
	if s.accountFields != nil {
		text += "; all customers share this key, so set expect on " + strings.Join(s.accountFields, " or ")
	}
	return text
}

func (s *Scheme) describeSigned() string {
	text := fmt.Sprintf("%+q", s.signed.text)
	if s.signedOnGet != nil {
		text += fmt.Sprintf(", or %+q on a GET", s.signedOnGet.text)
	}
	if s.rewrite != nil && s.rewrite.Description != "" {
		text += ", where the body is " + s.rewrite.Description
	}
	return text
}

func (s *Scheme) describeUnsigned() []string {
	var unsigned []string
	if !s.coversBody() || s.token != nil {
		unsigned = append(unsigned, "the body")
	}
	if s.joinsFields {
		unsigned = append(unsigned, "the names of fields, and where one value ends and the next begins")
	}
	if s.rewrite != nil {
		unsigned = append(unsigned, s.rewrite.Unsigned)
	}
	if !s.signsTimestamp() {
		unsigned = append(unsigned, "the send time")
	}
	switch names := s.signed.queryNames(); {
	case s.signed.uses(partURL):
	case s.signedOnGet != nil:
		unsigned = append(unsigned, "the URL of a POST")
	case names != nil:
		unsigned = append(unsigned, "the URL except "+strings.Join(names, " and "))
	default:
		unsigned = append(unsigned, "the URL")
	}
	var signed, named []string
	for _, name := range s.signed.headers() {
		signed = append(signed, name.shown)
	}
	if s.signsTimestamp() {
		signed = append(signed, "the timestamp")
	}
	if s.headerList.header.set() {
		signed = append(signed, "the headers that the signature lists")
	}
	used := []headerName{s.unsigned.identity, s.unsigned.topic, s.unsigned.eventType, s.keyID.header}
	for _, name := range append(used, s.forward...) {
		if name.set() && !s.signsHeader(name) && !slices.Contains(named, name.shown) {
			named = append(named, name.shown)
		}
	}
	headers := "all headers"
	if named != nil {
		headers += " (including " + strings.Join(named, ", ") + ")"
	}
	if signed != nil {
		headers += " except " + strings.Join(signed, " and ")
	}
	return append(unsigned, headers)
}

func (s *Scheme) describeIdentity() string {
	if s.hint {
		return "the payment's id, status and amounts in the API's answer"
	}
	text := "the body's digest"
	if s.unsigned.identity.set() {
		text += " with the unsigned " + s.unsigned.identity.shown
	}
	if s.fields.eventID != nil {
		text = describeFields(s.fields.eventID) + "; if that is missing or unreadable, " + text
	}
	if s.unsigned.topic.set() {
		text += ", together with the unsigned " + s.unsigned.topic.shown
	}
	return text
}

func (s *Scheme) describeAnswer() string {
	text := "200 ok, or 200 duplicate"
	if s.Response != nil {
		text = fmt.Sprintf("%d %s", s.Response.Status, cmp.Or(s.Response.Body, "with no body"))
	}
	if s.AnswersHead {
		text += "; 200 to HEAD"
	}
	if s.testNotice != nil {
		text += "; a test notice (" + s.testNotice.text + ") gets a success response and is not stored"
	}
	return text
}
