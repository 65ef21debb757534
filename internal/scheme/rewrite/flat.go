package rewrite

import (
	"bytes"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// A Flat is the top level of a JSON object, or a form. Providers that sign single fields often send either.
type Flat struct {
	// Values holds each scalar as text. Null, objects and lists are left out.
	Values      map[string]string
	contentType string
	// names lists every field. nested lists those that are objects or lists.
	names, nested []string
}

func isObject(body []byte) bool { return bytes.HasPrefix(bytes.TrimLeft(body, " \t\r\n"), []byte("{")) }

// ParseFlat chooses the parser by the body itself, because Content-Type is not signed.
func ParseFlat(body []byte) (*Flat, error) {
	f := &Flat{Values: map[string]string{}, contentType: JSON}
	if isObject(body) {
		root, err := parseObject(body)
		if err != nil {
			return nil, err
		}
		for _, member := range root.children {
			f.names = append(f.names, member.name)
			if member.kind == '{' || member.kind == '[' {
				f.nested = append(f.nested, member.name)
			} else if member.kind != 'n' {
				f.Values[member.name] = member.text
			}
		}
		return f, nil
	}
	form, contentType, err := parseForm(body)
	if err != nil {
		return nil, err
	}
	for name := range form {
		f.Values[name] = form.Get(name)
	}
	f.contentType, f.names = contentType, slices.Collect(maps.Keys(form))
	return f, nil
}

// A Selection says which fields of a flat body are signed.
//
// Its JSON is part of the stored format; see [Wrapping].
type Selection struct {
	// Names are single fields. Those in Numbers are signed without the zeros that end a fraction.
	Names   []string `json:"names,omitempty"`
	Numbers []string `json:"numbers,omitempty"`
	// Prefix, if it is not empty, selects each field that starts with it in any letter case.
	Prefix string `json:"prefix,omitempty"`
	All    bool   `json:"all,omitempty"`
}

func (s Selection) hasPrefix(name string) bool {
	return s.Prefix != "" && strings.HasPrefix(strings.ToLower(name), strings.ToLower(s.Prefix))
}

// Recipe returns the recipe that reduces a body to its signed fields. The caller builds the signed text from them.
func (s Selection) Recipe() *Recipe {
	r := &Recipe{
		Unsigned: "field order, escape style, and nested objects and lists",
		Apply:    s.apply, Embed: embedFlat, Format: Form, Wrapping: Wrapping{Selection: &s},
	}
	if !s.All {
		r.Signed = slices.Clone(s.Names)
		if s.Prefix != "" {
			r.Signed = append(r.Signed, s.Prefix+"*", strings.ToLower(s.Prefix)+"*", strings.ToUpper(s.Prefix)+"*")
		}
		r.Unsigned = "every field that is not named above"
	}
	return r
}

func (s Selection) apply(body []byte, field string) (Result, error) {
	f, err := ParseFlat(body)
	if err != nil {
		return Result{}, err
	}
	// All values become text, because the signature does not tell 1 from "1".
	signed := url.Values{}
	for name, value := range f.Values {
		if slices.Contains(s.Numbers, name) {
			value = TrimZeros(value)
		}
		if name != field && (s.All || slices.Contains(s.Names, name) || s.hasPrefix(name)) {
			signed.Set(name, value)
		}
	}
	if s.hasLookalike(f, signed) {
		return Result{}, errors.New("a signed field is nested, or occurs under a second spelling, " +
			"so the app might read another value than the one signed")
	}
	return Result{
		Items:  []Item{{Forms: [][]byte{nil}, Signature: f.Values[field]}},
		Fields: append([]byte{}, signed.Encode()...), ContentType: f.contentType,
	}, nil
}

// hasLookalike reports whether some parser could take an unsigned field for a signed one, or two fields for one.
func (s Selection) hasLookalike(f *Flat, signed url.Values) bool {
	owners := map[string]string{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(signed)), s.Names) {
		owners[looseName(name)] = name
	}
	return slices.ContainsFunc(f.names, func(name string) bool {
		if owner, owned := owners[looseName(name)]; owned {
			return owner != name || slices.Contains(f.nested, name)
		}
		return s.hasPrefix(looseName(name))
	})
}

// looseName returns a name as the most lenient parsers read it. Go's JSON parser ignores case. PHP drops leading
// spaces, ends a name at an index or a zero byte, and turns dots and spaces into underscores.
func looseName(name string) string {
	name = strings.TrimLeft(name, " ")
	name, _, _ = strings.Cut(name, "\x00")
	if base, index, _ := strings.Cut(name, "["); strings.Contains(index, "]") {
		name = base
	}
	return strings.Map(func(r rune) rune {
		if r == '.' || r == ' ' || r == '[' {
			return '_'
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// TrimZeros returns a decimal number without the zeros that end its fraction, as a float would be printed.
func TrimZeros(number string) string {
	if !strings.Contains(number, ".") || strings.Trim(number, "-.0123456789") != "" {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

func embedFlat(body []byte, field string, signatures []string) ([]byte, error) {
	if isObject(body) {
		return embedJSON(body, field, signatures)
	}
	return embedForm(body, field, signatures)
}
