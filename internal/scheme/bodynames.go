package scheme

// NamesIn returns the ids that a body gives its event and its object, without checking a signature. Either may be
// empty. With ownID, all bodies with that eventID are one event.
func (v *Verifier) NamesIn(body []byte) (eventID string, ownID bool, object string) {
	e := &Event{origin: origin{verifier: v, document: body}}
	documents := e.origin.signedDocuments(body)
	if documents == nil {
		return "", false, ""
	}
	fields, p := &v.scheme.fields, Proof{verifier: v, document: documents[0]}
	if id, ok := p.joinFields(fields.eventID, nil); ok {
		eventID = id
	}
	if id, ok := p.joinFields(fields.objectID, nil); ok {
		object = id
	}
	return eventID, fields.ownID && eventID != "", object
}
