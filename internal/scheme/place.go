package scheme

// A Place is where a request may hold a field.
type Place struct {
	// Name is the path as it was written, which is also the field's name in a form.
	Name string
	// Steps lead to the field in JSON. Each is a member's name, "[]", "[-1]" or "*".
	Steps []string
	// Header is set instead of Steps if the field is a header.
	Header string
}

// Places lists where the expected field may be. The first that has a value counts.
func (e Expectation) Places() []Place {
	places := make([]Place, len(e.field.paths))
	for i, p := range e.field.paths {
		places[i] = Place{Name: p.text, Steps: p.steps}
		if p.query != "" {
			// Signing copies the parameter from the body.
			places[i] = Place{Name: p.query, Steps: pathStep.FindAllString(p.query, -1)}
		}
		if p.header.set() {
			places[i].Header = p.header.keys[0]
		}
	}
	return places
}

// Values lists what the expected field may hold. There is at least one value.
func (e Expectation) Values() []string { return e.values }
