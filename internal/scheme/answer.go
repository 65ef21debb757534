package scheme

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern/postern/internal/yamlread"
)

// A computedAnswer is a success response that depends on the request.
type computedAnswer struct {
	// signed is the text that {signature} covers.
	signed string
	// fields are those that the body and the signed text name, by their placeholder.
	fields map[string]field
}

// answerPlaceholder leaves other braces alone, because many answers are JSON.
var answerPlaceholder = regexp.MustCompile(`\{(field:[^{}]+|now|signature)\}`)

// readAnswer needs the scheme's proof.
func (s *Scheme) readAnswer(v yamlread.Value) {
	if !v.Present() {
		return
	}
	o := v.Object("status", "content_type", "body", "signed")
	s.Response = &Response{
		Status:      o.Get("status").Int(http.StatusOK, 200, 299),
		ContentType: o.Get("content_type").Word("text/plain; charset=utf-8"),
		Body:        o.Get("body").AnyText(),
	}
	a := &computedAnswer{signed: o.Get("signed").Word(""), fields: map[string]field{}}
	placeholders := answerPlaceholder.FindAllString(s.Response.Body+a.signed, -1)
	for _, placeholder := range placeholders {
		name, isField := strings.CutPrefix(strings.Trim(placeholder, "{}"), "field:")
		if !isField {
			continue
		}
		f, err := s.parseField(name)
		if err != nil {
			v.Errorf("%s: %v", placeholder, err)
		}
		a.fields[placeholder] = f
	}
	isHMAC := func(m method) bool { return strings.HasPrefix(m.name, "hmac-") }
	switch {
	case strings.Contains(s.Response.Body, "{signature}") != (a.signed != ""):
		v.Errorf("{signature} in body and signed go together")
	case a.signed != "" && (len(s.methods) != 1 || !slices.ContainsFunc(s.methods, isHMAC)):
		o.Get("signed").Errorf("needs a scheme whose only algorithm is an HMAC")
	case placeholders != nil:
		s.answer = a
	}
}

// Answer returns the success response to a verified request, or nil for the default one. A duplicate or a replay gets
// it too. It is signed with the key that verified the request.
func (p *Proof) Answer() *Response {
	s := p.verifier.scheme
	if s.answer == nil {
		return s.Response
	}
	value := func(placeholder string) string {
		if placeholder == "{now}" {
			return strconv.FormatInt(p.request.At.Unix(), 10)
		}
		if found := p.lookup(s.answer.fields[placeholder]); found.usable() {
			return found.values[0].text
		}
		return ""
	}
	response := *s.Response
	response.Body = answerPlaceholder.ReplaceAllStringFunc(response.Body, func(placeholder string) string {
		if placeholder == "{signature}" {
			return p.signAnswer(answerPlaceholder.ReplaceAllStringFunc(s.answer.signed, value))
		}
		if !strings.Contains(response.ContentType, "json") {
			return value(placeholder)
		}
		quoted, _ := jsontext.AppendQuote(nil, value(placeholder)) // It replaces invalid text.
		return string(quoted[1 : len(quoted)-1])
	})
	return &response
}

func (p *Proof) signAnswer(text string) string {
	for i := range p.verifier.keys {
		if k := &p.verifier.keys[i]; k.ID == p.KeyID {
			return p.verifier.scheme.encoding.encode(k.sign(&message{body: []byte(text)}))
		}
	}
	return ""
}
