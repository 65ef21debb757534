package scheme

import (
	"bytes"
	"encoding/base64"
	"hash/crc32"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/yamlread"
)

type partKind int

const (
	partText partKind = iota
	partTimestamp
	partHeader
	partMethod
	partURL
	partHeaderNames
	partHeaderValues
	partAccount
	partBodyCRC
	partSecret
	partField
	partQuery
	partSortedPairs
	partSortedValues
	partSortedForm
)

type part struct {
	kind   partKind
	text   string
	header headerName
	// name and option are the arguments of a placeholder such as {field:amount:number}.
	name, option string
	// joined is set if no text stands between this part and the next.
	joined bool
	// touchesValue is set if no text stands between this part and another one whose value the request gives.
	touchesValue bool
	// previous and next are the texts on either side. If optional is set, they are left out together with an empty value.
	previous, next string
	optional       bool
}

// A template is the "signed" line of a scheme. It is split at {body}, so that the body can be hashed without a copy.
type template struct {
	text          string
	before, after []part
	hasBody       bool
	base64Body    bool
	endsInSecret  bool
	// marksSecret is set if the secret is anywhere else than at the end.
	marksSecret bool
	// signsFields is set if single fields of the body are signed.
	signsFields bool
	// twoSpellings is set if any part has a second spelling.
	twoSpellings bool
}

// secretMark stands for the secret in a rendered message, until a key takes its place.
const secretMark = "\x00"

var (
	placeholder = regexp.MustCompile(`\{\?[^{}]*\{[^{}]*\}[^{}]*\}|\{[^{}]*\}|[^{]+|\{`)
	// optionalPlaceholder matches a placeholder with its label, as in "{?id:{query:id};}".
	optionalPlaceholder = regexp.MustCompile(`^\{\?([^{}]*)(\{(?:header|query):[^{}]*\})([^{}]*)\}$`)
	// movedTime matches a JSON body that has the end of a timestamp before it.
	movedTime = regexp.MustCompile(`^[0-9TZ:.+-]+\s*[{\[]`)
)

// parseTemplate records its problems at v.
func parseTemplate(text string, v yamlread.Value) template {
	t := template{text: text}
	rest, endsInSecret := strings.CutSuffix(t.text, "{secret}")
	t.endsInSecret = endsInSecret
	parts := &t.before
	pieces := placeholder.FindAllString(rest, -1)
	for i, piece := range pieces {
		if (piece == "{body}" || piece == "{body:base64}") && !t.hasBody {
			t.hasBody, t.base64Body, parts = true, piece != "{body}", &t.after
			continue
		}
		p := parsePart(piece, v)
		p.joined = i+1 < len(pieces) && pieces[i+1][0] == '{'
		if !p.optional && i > 0 {
			p.previous = p.meet(pieces[i-1])
		}
		if !p.optional && i+1 < len(pieces) {
			p.next = p.meet(pieces[i+1])
		}
		*parts = append(*parts, p)
	}
	t.marksSecret = t.uses(partSecret) || t.uses(partSortedValues)
	t.signsFields, t.twoSpellings = t.has(part.readsBody), t.has(part.hasSecondSpelling)
	return t
}

func parsePart(piece string, v yamlread.Value) part {
	if match := optionalPlaceholder.FindStringSubmatch(piece); match != nil {
		p := parsePart(match[2], v)
		p.optional, p.previous, p.next, p.touchesValue = true, match[1], match[3], match[3] == ""
		return p
	}
	kind, isPlain := map[string]partKind{
		"{timestamp}": partTimestamp, "{method}": partMethod, "{url}": partURL, "{secret}": partSecret,
		"{header_names}": partHeaderNames, "{header_values}": partHeaderValues,
		"{account}": partAccount, "{body:crc32}": partBodyCRC,
	}[piece]
	named, isNamed := parseNamed(strings.Trim(piece, "{}"))
	name, isHeader := strings.CutPrefix(piece, "{header:")
	switch {
	case piece[0] != '{':
		return part{text: piece}
	case isNamed:
		return named
	case isHeader:
		header, ok := parseHeaderName(strings.TrimSuffix(name, "}"))
		if !ok {
			v.Errorf("{header:…} needs a header name, as in {header:X-Nonce}")
		}
		return part{kind: partHeader, header: header}
	case !isPlain:
		v.Errorf("has an unknown or misplaced placeholder; use {body} once, {timestamp}, {header:Name}, {field:name}, " +
			"{query:name}, {method}, {url}, {account} or {secret}")
	}
	return part{kind: kind}
}

// meet notes a neighbour of the part. It returns the neighbour if that is text.
func (p *part) meet(neighbour string) string {
	if neighbour[0] != '{' {
		return neighbour
	}
	p.touchesValue = p.touchesValue || neighbour != "{secret}" && neighbour != "{account}"
	return ""
}

func (t template) has(match func(part) bool) bool {
	return slices.ContainsFunc(t.before, match) || slices.ContainsFunc(t.after, match)
}

func (t template) uses(kind partKind) bool { return t.has(func(p part) bool { return p.kind == kind }) }

func (t template) usesHeader(name headerName) bool {
	return t.has(func(p part) bool { return p.header.is(name) })
}

// joinsTimeToBody reports whether nothing separates the timestamp from the body, and no time window guards its length.
// An attacker could then move its end into the body. That copy would be unreadable, and would make the genuine request
// look like its replay.
func (t *template) joinsTimeToBody(c *timestampSpec) bool {
	if c == nil || c.window > 0 || !t.hasBody || len(t.before) == 0 {
		return false
	}
	last := &t.before[len(t.before)-1]
	return last.kind == partTimestamp || last.kind == partHeader && last.header.is(c.header)
}

// headers lists the headers that are always signed.
func (t template) headers() []headerName {
	var names []headerName
	for _, p := range slices.Concat(t.before, t.after) {
		if p.kind == partHeader {
			names = append(names, p.header)
		}
	}
	return names
}

// A message is the text that a signature covers, without any {secret} at its end.
type message struct {
	head, body, tail []byte
	// template is nil if the message has none.
	template *template
}

// writeTo ignores errors, so w must be a hash.
func (m message) writeTo(w io.Writer) {
	_, _ = w.Write(m.head)
	_, _ = w.Write(m.body)
	_, _ = w.Write(m.tail)
}

func (m message) bytes() []byte { return slices.Concat(m.head, m.body, m.tail) }

// withBody sets the body of m, and returns m.
func (m *message) withBody(body []byte) *message {
	if t := m.template; t.base64Body {
		m.body = base64.StdEncoding.AppendEncode(nil, body)
	} else if t.hasBody {
		m.body = body
	}
	return m
}

// withSecret returns a copy of m that has the secret at each mark.
func (m *message) withSecret(secret []byte) *message {
	mark := []byte(secretMark)
	return &message{head: bytes.ReplaceAll(m.head, mark, secret), body: m.body, tail: bytes.ReplaceAll(m.tail, mark, secret)}
}

// frame renders the parts of the message before and after the body.
func (s *Scheme) frame(sc *scratch, r *Request, timestamp string) (m *message, err error) {
	m = &sc.message
	m.template = s.templateFor(r)
	if m.template.joinsTimeToBody(s.timestamp) && movedTime.Match(r.Body) {
		return m, reject(MalformedBody, "the body starts with part of the signed timestamp")
	}
	m.head, err = s.render(sc, m.template.before, r, timestamp)
	if err == nil && m.template.after != nil {
		m.tail, err = s.render(sc, m.template.after, r, timestamp)
	}
	return m, err
}

func (s *Scheme) render(sc *scratch, parts []part, r *Request, timestamp string) ([]byte, error) {
	out := sc.bytes
	for i := range parts {
		p := &parts[i]
		text := p.text
		var err error
		switch p.kind {
		case partText:
		case partTimestamp:
			text = timestamp
		case partMethod:
			text = r.Method
		case partURL:
			text = r.URL
		case partAccount:
			text = r.account
		case partBodyCRC:
			text = strconv.FormatUint(uint64(crc32.ChecksumIEEE(r.Body)), 10)
		case partSecret:
			text = secretMark
		case partField, partQuery, partSortedPairs, partSortedValues, partSortedForm:
			text, err = s.renderNamed(sc, p, r)
		case partHeader:
			if !p.optional || p.header.lines(r.Header) != nil {
				text, err = signedHeader(r, p.header)
			}
		case partHeaderNames:
			text, err = s.listedNames(r)
		case partHeaderValues:
			text, err = s.listedValues(r)
		}
		// No reliable separator ends this header in the signed text. An attacker could move the start of the body into
		// the header, and the signature would still match.
		if (p.kind == partHeader && p.joined || p.kind == partHeaderValues) && strings.ContainsAny(text, "{[") {
			err = reject(MalformedSignature, "a signed header holds part of a body")
		}
		if err != nil {
			return nil, err
		}
		if p.optional && text != "" {
			text = p.previous + text + p.next
		}
		out = append(out, text...)
	}
	return sc.keep(out), nil
}

func signedHeader(r *Request, name headerName) (string, error) {
	lines := name.lines(r.Header)
	if value, ok := new(locator).single(lines); ok {
		return value, nil
	}
	if lines == nil {
		return "", missingHeader(name)
	}
	return "", reject(MalformedSignature, "the signed header %s is given twice with different values", name.shown)
}

// maxListedHeaders limits how often a sender can make us copy one header.
const maxListedHeaders = 16

func (s *Scheme) listedNames(r *Request) (string, error) {
	names, ok := s.headerList.single(s.headerList.header.lines(r.Header))
	if !ok || strings.Count(names, " ") >= maxListedHeaders {
		return "", reject(MalformedSignature, "%s needs one %q item that lists at most %d headers",
			s.headerList.header.shown, s.headerList.prefix, maxListedHeaders)
	}
	return names, nil
}

func (s *Scheme) listedValues(r *Request) (string, error) {
	names, err := s.listedNames(r)
	if err != nil {
		return "", err
	}
	var values []string
	for name := range strings.FieldsSeq(names) {
		header, ok := parseHeaderName(name)
		if !ok || len(header.keys) > 1 || len(name) > 64 {
			return "", reject(MalformedSignature, "%s lists something that is not a header", s.headerList.header.shown)
		}
		value, err := signedHeader(r, header)
		if err != nil {
			return "", err
		}
		// Dots join the values. A dot in any value but the last would let an attacker move text between headers.
		if len(values) > 0 && strings.Contains(values[len(values)-1], ".") {
			return "", reject(MalformedSignature, "of the headers that %s lists, only the last may hold a dot",
				s.headerList.header.shown)
		}
		values = append(values, value)
	}
	return strings.Join(values, "."), nil
}
