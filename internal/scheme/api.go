package scheme

import (
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/yamlread"
)

func (s *Scheme) readAPI(v yamlread.Value) {
	if v.Present() {
		s.API = lookup.Read(v.Object(lookup.FieldNames()...))
	}
}
