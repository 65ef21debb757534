package certcache

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/keyring"
)

// A certificate has passed the checks.
type certificate struct {
	leaf *x509.Certificate
	url  string
	// expires is when the first certificate of its chain expires.
	expires time.Time
}

func (c certificate) key() keyring.PublicKey { return keyring.PublicKey{Key: c.leaf.PublicKey} }

// check reads a PEM chain that starts with the provider's certificate. Nil roots mean those of the system.
func check(text []byte, names []string, roots *x509.CertPool) (certificate, error) {
	block, rest := pem.Decode(text)
	if block == nil {
		return certificate{}, errors.New("it is not PEM")
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return certificate{}, err
	}
	// Names are compared whole, so a wildcard certificate of the provider's web servers does not pass.
	isExpected := func(name string) bool { return slices.Contains(names, name) }
	if !isExpected(leaf.Subject.CommonName) && !slices.ContainsFunc(leaf.DNSNames, isExpected) {
		return certificate{}, fmt.Errorf("it is not issued to %s", strings.Join(names, " or "))
	}
	intermediates := x509.NewCertPool()
	intermediates.AppendCertsFromPEM(rest)
	chains, err := leaf.Verify(x509.VerifyOptions{
		Roots: roots, Intermediates: intermediates,
		// No extended key usage stands for signing callbacks.
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if err != nil {
		return certificate{}, err
	}
	first := slices.MinFunc(chains[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return certificate{leaf: leaf, expires: first.NotAfter}, nil
}
