package scheme

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/postern/postern/internal/scheme/rewrite"
	"github.com/postern/postern/internal/yamlread"
)

// This file has the placeholders that sign single values of the body or the query, instead of the body's bytes.

// Options that may follow the name in {field:NAME} and {query:NAME}.
const (
	// optionFree lets a value hold the text that separates it from its neighbours.
	optionFree = "free"
	// optionNumber also accepts a signature over the number without the zeros that end its fraction.
	optionNumber = "number"
	// optionAnyCase also accepts a signature over the value in lower case.
	optionAnyCase = "anycase"
)

// parseNamed reads a placeholder without its braces. It returns false if the placeholder is not one of this file's.
func parseNamed(text string) (p part, ok bool) {
	word, rest, _ := strings.Cut(text, ":")
	p.name, p.option, _ = strings.Cut(rest, ":")
	p.kind = map[string]partKind{
		"field": partField, "query": partQuery,
		"sorted_pairs": partSortedPairs, "sorted_values": partSortedValues, "sorted_form": partSortedForm,
	}[word]
	options := map[partKind][]string{partField: {optionFree, optionNumber}, partQuery: {optionFree, optionAnyCase}}
	return p, p.kind != partText && (p.name == "") == (p.kind == partSortedForm) &&
		(p.option == "" || slices.Contains(options[p.kind], p.option))
}

func (p part) readsBody() bool {
	return p.kind == partField || p.kind == partSortedPairs || p.kind == partSortedValues || p.kind == partSortedForm
}

// hasSecondSpelling reports whether a provider's own programs write the part in two ways.
func (p part) hasSecondSpelling() bool {
	return p.option == optionNumber || p.option == optionAnyCase || p.kind == partSortedPairs
}

// selection returns the fields of the body that the template signs.
func (t template) selection() (signed rewrite.Selection) {
	for _, p := range slices.Concat(t.before, t.after) {
		signed.All = signed.All || p.kind == partSortedValues || p.kind == partSortedForm
		if p.kind == partSortedPairs {
			signed.Prefix = p.name
		}
		if p.kind == partField {
			signed.Names = append(signed.Names, p.name)
		}
		if p.option == optionNumber {
			signed.Numbers = append(signed.Numbers, p.name)
		}
	}
	return signed
}

// readNamedFields makes the scheme read only the fields that its template signs.
func (s *Scheme) readNamedFields(o yamlread.Object) {
	if !s.signed.signsFields {
		return
	}
	if s.signed.hasBody || s.rewrite != nil {
		o.Get("signed").Errorf("signs single fields, which does not go together with {body} or rewrite")
	}
	s.rewrite = s.signed.selection().Recipe()
}

// checkJoins rejects a template in which text can move from one value to another, unless the scheme admits that.
func (s *Scheme) checkJoins(o yamlread.Object) {
	parts, free, joined := slices.Concat(s.signed.before, s.signed.after), 0, false
	for _, p := range parts {
		if p.option == optionFree {
			free++
		}
		joined = joined || p.kind == partSortedValues || (p.kind == partField || p.kind == partQuery) && p.touchesValue
	}
	s.joinsFields = (joined || free > 1) && !s.hint
	if admitted := o.Get("insecure_joined_fields").Bool(); s.joinsFields && !admitted {
		o.Get("signed").Errorf("lets text move from one field to another without changing the signature; " +
			"put a separator between fields and mark at most one as free, or set insecure_joined_fields: true")
	}
}

// JoinsFields reports whether digits can move between signed fields, and so into the amount, while the signature holds.
func (s *Scheme) JoinsFields() bool { return s.joinsFields }

// renderNamed returns the text of one of this file's placeholders. An absent value is empty.
func (s *Scheme) renderNamed(sc *scratch, p *part, r *Request) (text string, err error) {
	if p.kind == partQuery {
		text, err = queryValue(r.query, p.name)
		if r.secondSpelling && p.option == optionAnyCase {
			text = strings.ToLower(text)
		}
		return text, cmp.Or(err, p.checkSeparators(text))
	}
	if sc.fields == nil {
		if sc.fields, err = s.signableFields(r.Body); err != nil {
			return "", err
		}
	}
	switch p.kind {
	case partSortedPairs:
		return sortedPairs(sc.fields, p.name, r.secondSpelling)
	case partSortedValues:
		return sortedValues(sc.fields, p.name)
	case partSortedForm:
		// RFC 3986 has no "+" for a space.
		form := url.Values{}
		for name, value := range sc.fields {
			form.Set(name, value)
		}
		return strings.ReplaceAll(form.Encode(), "+", "%20"), nil
	default:
		text = sc.fields[p.name]
		if !r.secondSpelling && p.option == optionNumber {
			text = rewrite.TrimZeros(text)
		}
		return text, p.checkSeparators(text)
	}
}

// signableFields returns the body's scalars without the signature.
func (s *Scheme) signableFields(body []byte) (map[string]string, error) {
	flat, err := rewrite.ParseFlat(body)
	if err != nil {
		return nil, reject(MalformedBody, "%v", err)
	}
	if s.signatureField != "" {
		delete(flat.Values, s.signatureField)
	}
	return flat.Values, nil
}

// checkSeparators rejects a value that holds the text before or after it. The signed text could then be split into
// values in a second way.
func (p *part) checkSeparators(value string) error {
	holdsNext := p.next != "" && strings.Index(value+p.next, p.next) < len(value)
	holdsPrevious := p.previous != "" && strings.LastIndex(p.previous+value, p.previous) > 0
	if p.option != optionFree && (holdsNext || holdsPrevious) {
		return reject(MalformedBody, "%s holds a separator of the signed text", p.name)
	}
	return checkUnmarked(value)
}

// checkUnmarked rejects a zero byte, which marks the secret's place. This also stops a length extension of a plain
// hash, because its padding always has zero bytes.
func checkUnmarked(text string) error {
	if strings.Contains(text, secretMark) {
		return reject(MalformedBody, "a signed value holds a zero byte")
	}
	return nil
}

// sortedPairs returns ":name=value" for each field that starts with the prefix. Case is ignored in the order too,
// unless byByte is set.
func sortedPairs(fields map[string]string, prefix string, byByte bool) (string, error) {
	prefix = strings.ToLower(prefix)
	names := sortedKeys(fields)
	if !byByte {
		slices.SortStableFunc(names, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	}
	var text strings.Builder
	for _, name := range names {
		if !strings.HasPrefix(strings.ToLower(name), prefix) {
			continue
		}
		if strings.ContainsAny(name, ":=") || strings.Contains(strings.ToLower(fields[name]), ":"+prefix) {
			return "", reject(MalformedBody, "a field that starts with %s holds part of another", prefix)
		}
		text.WriteString(":" + name + "=" + fields[name])
	}
	return text.String(), checkUnmarked(text.String())
}

// sortedValues joins all values in the order of their names. The secret is among them under the name secretName.
func sortedValues(fields map[string]string, secretName string) (string, error) {
	if _, taken := fields[secretName]; taken {
		return "", reject(MalformedBody, "the body has a field %s, which is the secret's name", secretName)
	}
	all := maps.Clone(fields)
	all[secretName] = secretMark
	var text strings.Builder
	for _, name := range sortedKeys(all) {
		if err := checkUnmarked(fields[name]); err != nil {
			return "", err
		}
		text.WriteString(all[name])
	}
	return text.String(), nil
}
