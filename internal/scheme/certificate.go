package scheme

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// Certificates supplies the keys of a provider whose requests name the URL of its certificate.
type Certificates interface {
	// Known returns the keys of the valid certificates that have been fetched. It does no I/O.
	Known() []keyring.PublicKey
	// Fetch returns the key of the certificate at url, once its chain, dates and name have passed. After an error there
	// is no verdict.
	Fetch(ctx context.Context, url string) (keyring.PublicKey, error)
}

// certificateKeyID stands for every fetched certificate in logs and metrics.
const certificateKeyID = "certificate"

// A certificateSpec says where a request names its certificate, and which certificates are the provider's.
type certificateSpec struct {
	header headerName
	// folders are the only places to fetch from. Each ends in a slash.
	folders []string
	names   []string
}

var (
	certificateFolder = regexp.MustCompile(`^https://[a-z0-9.-]+(:[0-9]+)?/([\w.-]+/)*$`)
	// certificateFile has no character that could lead to another path, or add a query.
	certificateFile = regexp.MustCompile(`^\w[\w-]{0,127}(\.[a-z]{1,4})?$`)
)

func (s *Scheme) readCertificate(v yamlread.Value) {
	if !v.Present() {
		return
	}
	o := v.Object("header", "folders", "names")
	s.certificate = &certificateSpec{
		header: readHeaderName(o.Require("header", "name the header that carries the certificate's URL")),
		names:  o.Require("names", "list the names to which the provider's certificates are issued").Words(),
	}
	for _, item := range o.Require("folders", "list the URLs under which the provider keeps its certificates").List() {
		folder := item.Word("")
		if !certificateFolder.MatchString(folder) {
			item.Errorf("must be an https URL that ends in a slash, such as https://api.example/certs/")
		}
		s.certificate.folders = append(s.certificate.folders, folder)
	}
	if s.method(true) == nil {
		v.Errorf("needs a public-key algorithm, such as rsa-sha256")
	}
}

// CertificateNames returns the names to which the provider's certificates are issued, or nil if none is ever fetched.
func (s *Scheme) CertificateNames() []string {
	if s.certificate == nil {
		return nil
	}
	return s.certificate.names
}

// url returns the URL that a request names. Its header is not signed, so the text must match exactly.
func (c *certificateSpec) url(r *Request) (string, error) {
	lines := c.header.lines(r.Header)
	if lines == nil {
		return "", missingHeader(c.header)
	}
	url, _ := new(locator).single(lines)
	end := strings.LastIndex(url, "/") + 1
	if !slices.Contains(c.folders, url[:end]) || !certificateFile.MatchString(url[end:]) {
		return "", reject(UnknownKey, "%s does not name one certificate in %s", c.header.shown, strings.Join(c.folders, " or "))
	}
	return url, nil
}

// certificateKey returns the key that stands in for those of a source that has none.
func (v *Verifier) certificateKey() (k key, ok bool) {
	if v.scheme.certificate == nil || v.policy.Certificates == nil {
		return key{}, false
	}
	return key{Key: keyring.Key{ID: certificateKeyID}, method: v.scheme.method(true), certificates: v.policy.Certificates}, true
}

// certificateKeys returns the keys to try on a request, the last one first. The known certificates come before a fetch, so
// that a stranger who uses up the fetches does not hold up genuine requests.
func (p *Proof) certificateKeys(k key) ([]key, error) {
	url, err := p.verifier.scheme.certificate.url(&p.request)
	if err != nil {
		return nil, err
	}
	named, known := k, k
	named.certificateURL, known.public = url, k.certificates.Known()
	return []key{named, known}, nil
}
