package lookup

import (
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/payment"
)

// This file decides which ids may be sent. A stranger may have chosen them.

// anyID leaves out white space and control characters.
var anyID = regexp.MustCompile(`^[!-~]{1,128}$`)

// sentGroup names the group of an id's pattern that is sent in place of the whole id.
const sentGroup = "id"

// Takes reports whether an id has the form that the request is for.
func (r *Request) Takes(id string) bool {
	return len(id) <= payment.MaxText && r.form.MatchString(id) && staysInPath(r.Sent(id))
}

// Sent returns the piece of an id that the API knows. A deposit's id has its address and its transaction, for example,
// and the API knows only the address.
func (r *Request) Sent(id string) string {
	if match := r.form.FindStringSubmatch(id); match != nil && r.sendsPiece() {
		return match[r.form.SubexpIndex(sentGroup)]
	}
	return id
}

// AddsID reports whether an answer lacks the id, so that it says nothing without its request.
func (r *Request) AddsID() bool { return r.idField != "" }

func (r *Request) sendsPiece() bool { return r.form.SubexpIndex(sentGroup) >= 0 }

// staysInPath is false for an id that a server may read as a step to another path, even when it is escaped.
func staysInPath(id string) bool {
	pieces := strings.FieldsFunc(id, func(c rune) bool { return c == '/' || c == '\\' })
	return len(pieces) > 0 && !slices.Contains(pieces, ".") && !slices.Contains(pieces, "..")
}

// IsAccount reports whether a name is safe in a path and in a header. A callback may have supplied it.
func IsAccount(name string) bool {
	return anyID.MatchString(name) && !strings.ContainsAny(name, `/\`) && strings.Trim(name, ".") != ""
}
