package scheme

import (
	"net/http"
	"time"
)

// CanSign returns nil if [Verifier.Sign] has a key to use at that time.
func (v *Verifier) CanSign(at time.Time) (err error) {
	if v.scheme.HasProof() {
		_, err = v.signingKey(Request{At: at}, "")
	}
	return err
}

// RestoreHeaders adds the headers that the scheme reads and that are not stored with an event. [Verifier.Sign] would
// make up their values, and a stored event that is signed again would then be a new event each time.
func (v *Verifier) RestoreHeaders(header http.Header, e Event) {
	set := func(name headerName, value string) {
		if name.set() && value != "" && name.lines(header) == nil {
			header.Set(name.keys[0], value)
		}
	}
	setField := func(fields []field, value string) {
		for _, f := range fields {
			set(f.paths[0].header, value)
		}
	}
	s := v.scheme
	setField(s.fields.eventID, e.ID)
	setField(s.fields.eventType, e.Type)
	setField(s.fields.objectID, e.Object)
	setField(s.fields.status, e.Status)
	set(s.unsigned.identity, e.ID)
	set(s.unsigned.eventType, e.Type)
	for _, pin := range v.policy.Expect {
		set(pin.field.paths[0].header, pin.values[0])
	}
}
