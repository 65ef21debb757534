// Package rewrite supports providers that sign a transformed body instead of its exact bytes. Each transformation is a
// [Recipe], which a scheme selects with "rewrite".
//
// A recipe parses the body before the signature is verified, and the app later parses the same body with another
// parser. So a recipe rejects any body that two parsers could read differently.
package rewrite

import (
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/wildcard"
)

// Media types that a recipe can report.
const (
	JSON      = "application/json"
	Form      = "application/x-www-form-urlencoded"
	Multipart = "multipart/form-data"
)

// A Result is a body as its provider signs it.
type Result struct {
	// Items each carry a signature of their own. All must verify.
	Items []Item
	// Fields holds the signed values as JSON or a form. If it is nil, read them from the item's form that verified.
	Fields []byte
	// ContentType is the format in which the body was parsed.
	ContentType string
	// Expires is the signed time from which the body is no longer valid, or zero.
	Expires time.Time
}

// An Item is one signed part of a body.
type Item struct {
	// Forms are the texts that the provider may have signed. There can be several, because a provider's own
	// implementations do not always agree. Postern signs the first form.
	Forms [][]byte
	// Signature is set if the body carries it.
	Signature string
}

// A Recipe is one provider's way of rewriting a body. Its field argument names
// the member that carries the signature, or is empty if a header does.
type Recipe struct {
	// Description completes the sentence "The body is …".
	Description string
	// Unsigned says what the rewriting leaves outside the signature.
	Unsigned string
	// Apply returns an error if the body is malformed or ambiguous.
	Apply func(body []byte, field string) (Result, error)
	// Embed returns body with one signature for each item in place.
	Embed func(body []byte, field string, signatures []string) ([]byte, error)
	// Pack is set if the event is inside an envelope. It returns the unsigned body that holds an event.
	Pack func(event []byte) []byte
	// Format is Form if the recipe's Fields are a form. The others give JSON.
	Format string
	// Signed lists the only fields that are signed. A name may end in "*". Nil means all.
	Signed []string
	// Wrapping is set if the signed fields cannot be read from the body as it stands.
	Wrapping Wrapping
}

func recipes() map[string]Recipe {
	const layout = "white space, escape style, and digits of a bare number beyond the 17th"
	return map[string]Recipe{
		"sorted-json": {
			Description: "JSON with sorted keys, as JavaScript, PHP or Python writes it",
			Unsigned:    "key order, " + layout + "; whether a list is written as an object keyed 0, 1, …",
			Apply:       applyJSON(sortedDialects), Embed: embedJSON,
		},
		"stable-json": {
			Description: "JSON with sorted keys, as JavaScript writes it",
			Unsigned:    "key order, " + layout,
			Apply:       applyJSON(stableDialects), Embed: embedJSON,
		},
		"php-json": {
			Description: "JSON as PHP writes it",
			Unsigned:    layout + "; whether an empty value is {} or []",
			Apply:       applyJSON(phpDialects), Embed: embedJSON,
		},
		"compact-json": {
			Description: "compact JSON, as Python or JavaScript writes it",
			Unsigned:    layout,
			Apply:       applyJSON(compactDialects), Embed: embedJSON,
		},
		"php-serialize": {
			Description: "the form's sorted fields in PHP's serialize format",
			Unsigned:    "field order, percent-encoding style, and HTML entities in tx_urls",
			Apply:       applySerialize, Embed: embedForm, Format: Form, Wrapping: Wrapping{Recipe: "php-serialize"},
		},
		"adyen-fields": {
			Description: "eight fields of each item, joined by colons",
			Unsigned: "everything except pspReference, originalReference, merchantAccountCode, merchantReference, " +
				"amount, eventCode and success; which items share a batch",
			Apply: applyAdyen, Embed: embedAdyen, Signed: adyenSignedFields(),
		},
	}
}

// Signs reports whether the recipe signs the field at a path.
func (r *Recipe) Signs(path string) bool {
	matches := func(pattern string) bool { return wildcard.Match(pattern, path) }
	return r.Signed == nil || slices.ContainsFunc(r.Signed, matches)
}

// Names lists the recipes.
func Names() []string { return slices.Sorted(maps.Keys(recipes())) }

// Find returns a recipe by name, or nil.
func Find(name string) *Recipe {
	if recipe, ok := recipes()[name]; ok {
		return &recipe
	}
	return nil
}
