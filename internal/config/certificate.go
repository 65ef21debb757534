package config

import (
	"strings"

	"github.com/postern/postern/internal/certcache"
	"github.com/postern/postern/internal/scheme"
)

// certificatesOf returns nil unless the scheme's requests name a certificate. The sources of one provider share a cache,
// and so also its limit on fetches.
func (l *Loader) certificatesOf(s *scheme.Scheme) scheme.Certificates {
	if s == nil || s.CertificateNames() == nil {
		return nil
	}
	names := strings.Join(s.CertificateNames(), " ")
	if l.certificates[names] == nil {
		l.certificates[names] = certcache.New(s.CertificateNames())
	}
	return l.certificates[names]
}
