// Package httponce keeps net/http from sending a request twice.
package httponce

import (
	"io"
	"net/http"
	"strings"
)

// Forbid changes an outgoing request so that a transport will not send it again
// when a connection that it had used before breaks.
func Forbid(r *http.Request) {
	// A body that cannot be rewound is enough.
	if r.GetBody = nil; r.Body != nil && r.Body != http.NoBody {
		return
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		// For these, net/http finds that the body is empty, and sends none.
		r.Body = io.NopCloser(strings.NewReader(""))
	default:
		// Others are repeated if they have one of these, in this spelling.
		for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			if lines := r.Header[name]; lines != nil {
				delete(r.Header, name)
				r.Header[strings.ToLower(name)] = lines
			}
		}
	}
}
