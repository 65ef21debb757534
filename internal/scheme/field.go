package scheme

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/yamlread"
)

// A field names a signed value. It is written as a dotted path, "header:Name" or "query:name". "a|b" means the first
// of a and b that is present, and a final "?" makes the field optional.
type field struct {
	text     string
	paths    []path
	optional bool
	// when, if set, makes an event_id field count only in requests that meet the condition.
	when *condition
}

// A path is one place where a field may be.
type path struct {
	text string
	// Each step is a member name, stepEach, stepLast or stepWhole.
	steps  []string
	header headerName
	// query is the name of a parameter in the query of a POST.
	query string
}

// inBody reports whether the path's value can be read from a stored body.
func (p path) inBody() bool { return !p.header.set() && p.query == "" }

const (
	stepEach  = "[]"
	stepLast  = "[-1]"
	stepWhole = "*"
)

var (
	pathSyntax = regexp.MustCompile(`^([^\s.\[\]*?$:{}]+|\[(-1)?\])(\.[^\s.\[\]*?]+|\[(-1)?\])*(\.\*)?$`)
	pathStep   = regexp.MustCompile(`\[(-1)?\]|[^.\[]+`)
)

func (s *Scheme) parseField(text string) (field, error) {
	rest, optional := strings.CutSuffix(text, "?")
	f := field{text: text, optional: optional}
	for alternative := range strings.SplitSeq(rest, "|") {
		p, err := s.parsePath(strings.TrimSpace(alternative))
		if err != nil {
			return f, err
		}
		f.paths = append(f.paths, p)
	}
	return f, nil
}

func (s *Scheme) parsePath(text string) (path, error) {
	if name, ok := strings.CutPrefix(text, "query:"); ok {
		return s.parseQueryPath(name)
	}
	if name, ok := strings.CutPrefix(text, "header:"); ok {
		header, ok := parseHeaderName(name)
		if !ok {
			return path{}, errors.New("header: needs a header name, as in header:X-Nonce")
		}
		if !s.signsHeader(header) {
			return path{}, fmt.Errorf("the header %s is not signed, so anyone could change it; use a field of the body",
				header.shown)
		}
		// Read the header under the same alternative names as the signature does.
		for _, signed := range s.signed.headers() {
			if signed.is(header) {
				header = signed
			}
		}
		if s.timestamp != nil && s.timestamp.header.is(header) {
			header = s.timestamp.header
		}
		return path{text: "header:" + strings.ToLower(header.shown), header: header}, nil
	}
	if !pathSyntax.MatchString(text) {
		return path{}, errors.New("must be a path such as data.object.id or events[].id, or header:Name; " +
			"write several as [a, b]")
	}
	if s.rewrite != nil && !s.rewrite.Signs(text) && !s.hint {
		return path{}, fmt.Errorf("this provider does not sign that field, so anyone could change it; it signs %s",
			strings.Join(s.rewrite.Signed, ", "))
	}
	return path{text: text, steps: pathStep.FindAllString(text, -1)}, nil
}

func (s *Scheme) readFieldList(v yamlread.Value) []field { return readFieldsWith(s.parseField, v) }

func (s *Scheme) readEventID(v yamlread.Value) []field {
	return readFieldsWith(s.parseConditionalField, v)
}

func readFieldsWith(parse func(string) (field, error), v yamlread.Value) []field {
	var fields []field
	for _, item := range v.List() {
		f, err := parse(item.Word(""))
		if err != nil {
			item.Errorf("%v", err)
		}
		fields = append(fields, f)
	}
	return fields
}

// A fieldSet lists the fields that identify an event and its payment.
type fieldSet struct {
	eventID, eventType, objectID, objectKind, status []field
	// formerEventIDs are earlier values of eventID.
	formerEventIDs [][]field
	// ownID is set if eventID is the provider's own id of the event.
	ownID bool
	// varies lists the fields that may change between callbacks for the same event.
	varies []path
	// kinds replaces objectKind for providers that send no field with the kind.
	kinds    []kind
	statuses statuses
	// eventTime holds at most one field. It is the time of the event itself, which is the same on each attempt.
	eventTime []field
	// ownObjects is set if a source has replaced objectID, status or statuses. OwnTime is the same for eventTime.
	ownObjects, ownTime bool
}

// A kind is a type of object, such as a payout. An event is about that kind if the event has the field.
type kind struct {
	name string
	has  field
}

// FieldNames lists the settings that [Scheme.ReadFields] reads.
func FieldNames() []string {
	return []string{
		"event_id", "event_type", "object_id", "object_kind", "status", "statuses", "varies", "former_event_ids",
		"event_time", "payment",
	}
}

// ReadFields applies a source's settings to the scheme. Each setting in o replaces the scheme's own, except that varies
// and former_event_ids add to the scheme's lists, and that payment may change single entries.
func (s *Scheme) ReadFields(o yamlread.Object) {
	if o.Get("event_id").Present() {
		// The source may have stored events under the scheme's event_id before it set its own.
		s.fields.formerEventIDs = append(s.fields.formerEventIDs, s.fields.eventID)
	}
	s.readFields(o)
	ownStatuses := o.Get("statuses").Present()
	s.fields.ownObjects = s.fields.ownObjects || ownStatuses || o.Get("object_id").Present() || o.Get("status").Present()
	s.fields.ownTime = s.fields.ownTime || o.Get("event_time").Present()
	s.fields.statuses.own = s.fields.statuses.own || ownStatuses
	s.fields.statuses.setRanks(s.rawOutcome)
}

func (s *Scheme) readFields(o yamlread.Object) {
	for _, name := range FieldNames() {
		if v := o.Get(name); v.Blank() && name != "varies" && name != "former_event_ids" && name != "payment" {
			v.Warnf("has no value, which turns the preset's off; remove it to keep that, or write [] if you mean none")
		}
	}
	kinds := o.Get("object_kind")
	if o.Get("object_id").Present() || kinds.Present() {
		// A preset's object_kind fits only the preset's object_id. With another object_id, it would split one order's
		// events across several per-payment queues.
		s.fields.objectKind, s.fields.kinds = nil, nil
	}
	if !kinds.IsMap() {
		s.fields.objectKind = append(s.fields.objectKind, s.readFieldList(kinds)...)
	} else {
		for _, entry := range kinds.Entries() {
			for _, has := range s.readFieldList(entry.Value) {
				s.fields.kinds = append(s.fields.kinds, kind{entry.Name, has})
			}
		}
	}
	for name, fields := range map[string]*[]field{
		"event_type": &s.fields.eventType, "object_id": &s.fields.objectID, "status": &s.fields.status,
		"event_time": &s.fields.eventTime,
	} {
		if v := o.Get(name); v.Present() {
			*fields = s.readFieldList(v)
		}
	}
	if v := o.Get("statuses"); v.Present() {
		s.fields.statuses = readStatuses(v)
	}
	if v := o.Get("event_id"); v.Present() {
		s.fields.eventID, s.fields.ownID = s.readEventID(v), false
	}
	for _, former := range o.Get("former_event_ids").List() {
		s.fields.formerEventIDs = append(s.fields.formerEventIDs, s.readEventID(former))
	}
	if v := o.Get("varies"); v.Present() {
		s.fields.varies = append(s.fields.varies, s.readVaries(v)...)
		s.fields.ownID = false
	}
	if len(s.fields.eventTime) > 1 {
		o.Get("event_time").Errorf("must be one field; write a|b for the first of two that is present")
	}
	s.readPayments(o.Get("payment"))
	s.fields.statuses.setRanks(s.rawOutcome)
}

// MergesStatuses reports whether event_id equals object_id, so that all events of a payment count as duplicates.
func (s *Scheme) MergesStatuses() bool {
	return s.fields.eventID != nil && describeFields(s.fields.eventID) == describeFields(s.fields.objectID)
}

func (s *Scheme) allFields(policy Policy) []field {
	f := s.fields
	fields := slices.Concat(f.eventID, f.eventType, f.objectID, f.objectKind, f.status, f.eventTime)
	for _, former := range f.formerEventIDs {
		fields = append(fields, former...)
	}
	for _, conditional := range fields {
		if conditional.when != nil {
			fields = append(fields, conditional.when.field)
		}
	}
	if s.answer != nil {
		fields = slices.AppendSeq(fields, maps.Values(s.answer.fields))
	}
	for _, k := range f.kinds {
		fields = append(fields, k.has)
	}
	if s.decision != nil {
		fields = slices.Concat(fields, s.decision.has, s.decision.needs, s.decision.lacks)
	}
	if s.testNotice != nil {
		fields = append(fields, s.testNotice.field)
	}
	for _, e := range policy.Expect {
		fields = append(fields, e.field)
	}
	return fields
}
