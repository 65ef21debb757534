// Package httponce keeps net/http from sending a request twice.
package httponce

import (
	"io"
	"net/http"
	"strings"
)

// Forbid changes an outgoing request so that a transport will not send it again when a reused connection breaks.
func Forbid(r *http.Request) {
	r.GetBody = nil
	// A request whose body cannot be rewound is never repeated.
	if r.Body != nil && r.Body != http.NoBody {
		return
	}
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		// For these, net/http finds that the body is empty, and sends none.
		r.Body = io.NopCloser(strings.NewReader(""))
	default:
		// Other methods are repeated only if they have one of these headers, in exactly this case.
		for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			if lines := r.Header[name]; lines != nil {
				delete(r.Header, name)
				r.Header[strings.ToLower(name)] = lines
			}
		}
	}
}
