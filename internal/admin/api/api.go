// Package api defines the requests and answers of the admin API. It has no handler and does not use the store.
//
// The JSON keys are a public contract. So are the names of the types that an operation returns: they are the schema
// names in openapi.json, which generated clients use.
package api

import (
	"net/url"
	"strings"
)

const (
	// Prefix starts the path of every operation.
	Prefix = "/api/v1/"
	// MaxPage is the most items that one request lists.
	MaxPage = 1000
	// AnyReview is the value of the parameter review that matches every reason.
	AnyReview = "any"
	// ProgressHeader in a request asks for interim answers. In those, it holds the percentage that is done.
	ProgressHeader = "Postern-Progress"
)

// A Problem is an error in the format of RFC 9457. Its Type is always about:blank.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Param names the parameter, or the field of the body, whose value was refused.
	Param string `json:"param,omitempty"`
	// RetryAfter is set if a provider's API is down or busy. The same request may succeed after that many seconds.
	RetryAfter int `json:"retry_after_seconds,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// More says how to get the next page of a list.
type More struct {
	// NextCursor is empty on the last page.
	NextCursor string `json:"next_cursor,omitempty"`
	// Unsearched is about how many rows are left, if the parameter within ended the search.
	Unsearched int64 `json:"unsearched,omitempty"`
}

// Rest returns m. It gives generic code access to the More of any page.
func (m More) Rest() More { return m }

// Segment escapes an id for use in a path. A server would resolve the segments "." and ".." if they stayed as they are.
func Segment(id string) string {
	if id == "." || id == ".." {
		return strings.Repeat("%2E", len(id))
	}
	return url.PathEscape(id)
}
