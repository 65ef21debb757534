package rewrite

// A Wrapping names the recipe that takes the signed fields out of a body. At most one of its fields is set.
//
// A store keeps its JSON, so that a node can read an event of a source that is not in its configuration.
type Wrapping struct {
	Recipe    string     `json:"recipe,omitempty"`
	Selection *Selection `json:"selection,omitempty"`
	// These name the field that holds the event.
	Base64 string `json:"base64,omitempty"`
	JWT    string `json:"jwt,omitempty"`
}

// Unwrapper returns the recipe, or nil if the body is read as it stands.
func (w Wrapping) Unwrapper() *Recipe {
	switch {
	case w.Selection != nil:
		return w.Selection.Recipe()
	case w.Base64 != "":
		return Base64Envelope(w.Base64)
	case w.JWT != "":
		return JWTEnvelope(w.JWT)
	}
	return Find(w.Recipe)
}
