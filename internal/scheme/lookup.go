package scheme

import (
	"bytes"
	"slices"
	"strings"
)

// lookup returns what the first of a field's paths that holds anything holds.
// They are names for one thing, so it does not matter which.
func (p *Proof) lookup(f field) (found finding) {
	for _, path := range f.paths {
		candidate := p.find(path)
		if candidate.unreadable || candidate.usable() {
			return candidate
		}
		if len(found.values) == 0 {
			found = candidate
		}
	}
	return found
}

// holds reports whether a request has a usable value in a field.
func (p *Proof) holds(f field) bool {
	return p.lookup(f).usable()
}

// mentions reports whether a request may have a field, even an empty one. In a
// body that cannot be read, its name alone counts.
func (p *Proof) mentions(f field) bool {
	found := p.lookup(f)
	if found.unreadable {
		return slices.ContainsFunc(f.paths, func(at path) bool { return len(at.steps) > 0 && bytes.Contains(p.document, []byte(at.steps[0])) })
	}
	return slices.ContainsFunc(found.values, func(v value) bool { return !v.absent() })
}

func (p *Proof) find(at path) finding {
	v := p.verifier
	if !at.header.set() {
		if p.found == nil {
			p.found, p.flawed = v.reader.read(p.document)
		}
		return p.found[v.reader.slots[at.text]]
	}
	for _, kept := range p.keptHeaders {
		if kept.path == at.text {
			return kept.finding
		}
	}
	if v.scheme.headerList.header.set() && !v.scheme.signed.usesHeader(at.header) {
		listed, _ := v.scheme.listedNames(&p.request)
		if !slices.ContainsFunc(strings.Fields(listed), func(name string) bool { return strings.EqualFold(name, at.header.shown) }) {
			return finding{}
		}
	}
	text, err := signedHeader(&p.request, at.header)
	if err != nil {
		return finding{}
	}
	return finding{values: []value{{kind: '"', text: text}}}
}
