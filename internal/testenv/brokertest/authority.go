package brokertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// An Authority has signed a certificate for 127.0.0.1 and one for a client.
type Authority struct {
	// The paths of PEM files: the authority's own, and the client's pair.
	CAFile, CertFile, KeyFile string

	roots  *x509.CertPool
	server tls.Certificate
}

// NewAuthority makes one that nothing else trusts.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	root := issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	client := issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "postern"}}, &root)
	a := &Authority{
		CAFile:   writePEM(t, "CERTIFICATE", root.Leaf.Raw),
		CertFile: writePEM(t, "CERTIFICATE", client.Leaf.Raw),
		KeyFile:  writePEM(t, "PRIVATE KEY", testenv.Must(x509.MarshalPKCS8PrivateKey(client.PrivateKey))(t)),
		roots:    x509.NewCertPool(),
		server:   issue(t, &x509.Certificate{Subject: pkix.Name{CommonName: "broker"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, &root),
	}
	a.roots.AddCert(root.Leaf)
	return a
}

// Server returns a broker's side of TLS.
func (a *Authority) Server(clients tls.ClientAuthType) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{a.server}, ClientCAs: a.roots, ClientAuth: clients}
}

// issue has the certificate sign itself if issuer is nil.
func issue(t testing.TB, template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	t.Helper()
	key := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der := testenv.Must(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))(t)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: testenv.Must(x509.ParseCertificate(der))(t)}
}

func writePEM(t testing.TB, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	testenv.Check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}
