package yamlread

import "slices"

// SkipUnavailable lets a value pass if it needs a variable or a file that is not there. Such a value still counts as
// [Value.Failed], so that nothing is concluded from it.
func (d *Document) SkipUnavailable() { d.skipsUnavailable = true }

// Skipped lists the values that SkipUnavailable has let pass.
func (d *Document) Skipped() Problems { return byLine(d.skipped) }

// Unavailable records the error that a value needs something outside the document, which is not there.
func (v Value) Unavailable(cause, advice string) {
	if v.doc.skipsUnavailable && !v.Failed() {
		v.doc.skipped = append(v.doc.skipped, v.problem("%s", cause))
	}
	v.Errorf("%s; %s", cause, advice)
}

// Unchecked reports whether SkipUnavailable has let the value, or anything in it, pass.
func (v Value) Unchecked() bool { return slices.ContainsFunc(v.doc.skipped, v.holds) }

func (d *Document) withoutSkipped(problems Problems) Problems {
	return slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool {
		return slices.ContainsFunc(d.skipped, func(s Problem) bool { return s.Path == p.Path && s.Line == p.Line })
	})
}
