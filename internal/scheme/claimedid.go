package scheme

import "net/http"

// ClaimedID returns what a request calls itself in its headers, if anything.
// It is unverified, and only for the log.
func (s *Scheme) ClaimedID(header http.Header) string {
	for _, f := range s.fields.eventID {
		if name := f.paths[0].header; name.set() {
			return name.first(header)
		}
	}
	return s.unsigned.identity.first(header)
}
