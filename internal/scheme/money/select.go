package money

import (
	"slices"

	"github.com/postern/postern/internal/yamlread"
)

// This file lends the block's notation to the description of a provider's API.

// A Condition is written as in a payment block. The zero Condition is not set, and never holds.
type Condition struct{ lines condition }

// ReadCondition records its problems in v's document.
func ReadCondition(v yamlread.Value) Condition { return Condition{syntax{}.readCondition(v)} }

// IsSet reports whether a condition was written.
func (c Condition) IsSet() bool { return c.lines != nil }

// Holds reports whether a document meets the condition.
func (c Condition) Holds(d Document) bool { return scope{Document: d}.meets(c.lines) }

// Allows is like Holds, but is true for a condition that is not set.
func (c Condition) Allows(d Document) bool { return scope{Document: d}.allows(c.lines) }

// A Text says where a value is, as the id of a payment block does. The zero Text is not set, and finds nothing.
type Text struct{ text *text }

// ReadText records its problems in v's document.
func ReadText(v yamlread.Value) Text { return Text{syntax{}.readText(v)} }

// IsSet reports whether a place was written.
func (t Text) IsSet() bool { return t.text != nil }

// In returns the one value that a document has there, or "".
func (t Text) In(d Document) string { return scope{Document: d}.join(t.text) }

// All returns every value that a document has there.
func (t Text) All(d Document) []string { return scope{Document: d}.all(t.text) }

// Objects returns the JSON of each object that a document has there. It returns false if there is anything else.
func (t Text) Objects(d Document) (objects [][]byte, ok bool) {
	for _, n := range (scope{Document: d}).find(t.text.parts[0].field) {
		if n == nil || n.kind != '{' {
			return nil, false
		}
		objects = append(objects, n.raw)
	}
	return objects, true
}

// Reads reports whether any case has that entry.
func (rules *Rules) Reads(entry string) bool {
	return slices.ContainsFunc(slices.Collect(rules.top.all()), func(r *rule) bool { return r.has(entry) })
}

// Follow adjusts the block for an API's answers to a source's changes of the block for its callbacks. The tables apply
// to both. An entry that the source reads from another place is turned off here, unless own has it too, because the
// answer would otherwise outrank it. Follow returns those entries.
func (rules *Rules) Follow(callbacks, own yamlread.Value) (dropped []string) {
	o := callbacks.Object(blockEntries()...)
	rules.read(o)
	for _, name := range []string{entryOrderID, entryPrice, entryDue, entryReceived} {
		isOwn := slices.ContainsFunc(own.Entries(), func(e yamlread.Entry) bool { return e.Name == name || e.Name == "cases" })
		if !o.Get(name).Present() || isOwn || !rules.Reads(name) {
			continue
		}
		dropped = append(dropped, name)
		for r := range rules.top.all() {
			delete(r.texts, name)
			delete(r.amounts, name)
		}
	}
	return dropped
}
