package scheme

import (
	"bytes"
	"slices"
)

func (p *Proof) lookup(f field) finding { return f.first(p.find) }

// first returns the finding at the first of a field's paths that has a value. The paths are alternative names for one
// value, so it does not matter which path matched.
func (f field) first(find func(path) finding) (found finding) {
	for _, path := range f.paths {
		candidate := find(path)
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
func (p *Proof) holds(f field) bool { return p.lookup(f).usable() }

// mentions reports whether a request may have a field, even an empty one. If the body cannot be parsed, it is enough
// that the field's name occurs anywhere in the body.
func (p *Proof) mentions(f field) bool {
	found := p.lookup(f)
	if found.unreadable {
		return slices.ContainsFunc(f.paths, func(at path) bool {
			return len(at.steps) > 0 && bytes.Contains(p.document, []byte(at.steps[0]))
		})
	}
	return slices.ContainsFunc(found.values, func(v value) bool { return !v.absent() })
}

func (p *Proof) find(at path) finding {
	v := p.verifier
	if at.inBody() {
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
	if at.query != "" {
		return p.findInQuery(at.query)
	}
	s := v.scheme
	if s.headerList.header.set() && !s.signed.usesHeader(at.header) && !s.listsHeader(&p.request, at.header.shown) {
		return finding{}
	}
	text, err := signedHeader(&p.request, at.header)
	if err != nil {
		return finding{}
	}
	return finding{values: []value{{kind: '"', text: text}}}
}
