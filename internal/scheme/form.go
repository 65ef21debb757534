package scheme

import (
	"bytes"
	"iter"
	"net/url"
	"strings"
)

// maxFormFields is the most fields that a strict parser, such as net/url, accepts.
const maxFormFields = 10_000

// mayBeForm reports whether a document can be read as a form. A form escapes quotes and braces. Text with unescaped
// ones is in another format, and an "&id=" inside that text is not a field.
func mayBeForm(document []byte) bool { return !bytes.ContainsAny(document, "\"{<") }

// A formField is one name and value of a form.
type formField struct {
	name, text string
	// raw is the field as it was sent.
	raw string
	// flawed is set if parsers disagree on the field, because it has a bad escape
	// or a semicolon. A name or text that cannot be decoded is left as sent.
	flawed bool
}

// formFields yields every field. url.ParseQuery would drop a flawed field, which would then look absent.
func formFields(form string) iter.Seq[formField] {
	return func(yield func(formField) bool) {
		for raw := range strings.SplitSeq(form, "&") {
			if raw != "" && !yield(parseFormField(raw)) {
				return
			}
		}
	}
}

func parseFormField(raw string) formField {
	rawName, rawText, _ := strings.Cut(raw, "=")
	name, nameOK := unescape(rawName)
	text, textOK := unescape(rawText)
	return formField{name: name, text: text, raw: raw, flawed: !nameOK || !textOK || strings.Contains(raw, ";")}
}

func unescape(raw string) (text string, ok bool) {
	text, err := url.QueryUnescape(raw)
	if err != nil {
		return raw, false
	}
	return text, true
}

// readForm fills in found, where only flawed fields are unreadable. It reports whether a strict parser would fail.
func (r *fieldReader) readForm(form string, found []finding) (flawed bool) {
	for f := range formFields(form) {
		if f.flawed {
			flawed = true
			r.markFormFieldUnreadable(f, found)
			continue
		}
		slot, wanted := r.slots[f.name]
		switch {
		case !wanted:
		case found[slot].values != nil:
			found[slot].unreadable = true
		default:
			// Without the copy, an event's ID would keep its whole body in memory.
			found[slot].values = []value{{kind: '"', text: strings.Clone(f.text)}}
		}
	}
	return flawed || strings.Count(form, "&") >= maxFormFields
}

// markFormFieldUnreadable marks each name that any parser could see in f. Some parsers end a field at a semicolon.
func (r *fieldReader) markFormFieldUnreadable(f formField, found []finding) {
	for part := range strings.SplitSeq(f.raw, ";") {
		if slot, wanted := r.slots[parseFormField(part).name]; wanted {
			found[slot].unreadable = true
		}
	}
}
